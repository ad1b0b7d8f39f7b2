//go:build bloblang

// Benthos is large, so it is linked only into the build that measures mappings.
package main

import (
	"os"

	"github.com/redpanda-data/benthos/v4/public/bloblang"
	// The methods on time are registered here.
	_ "github.com/redpanda-data/benthos/v4/public/components/pure"
	"github.com/redpanda-data/benthos/v4/public/service"
)

func init() {
	libraries["bloblang"] = openBloblang
}

func openBloblang(stem string, _ [][]byte) (codec, error) {
	source, err := os.ReadFile(stem + ".blobl")
	if err != nil {
		return codec{}, err
	}
	executor, err := bloblang.Parse(string(source))
	return codec{toJSON: func(message []byte) ([]byte, error) {
		mapped, err := service.NewMessage(message).BloblangQuery(executor)
		if err != nil {
			return nil, err
		}
		return mapped.AsBytes()
	}}, err
}
