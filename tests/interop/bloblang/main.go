// Puts the mapping crate's table of cases to Benthos. It fails unless Benthos gives the result of each case that is
// marked as agreeing, and another for each that is marked as differing.
package main

import (
	"encoding/json"
	"fmt"
	"log"
	"math/big"
	"os"
	"reflect"
	"strings"

	"github.com/redpanda-data/benthos/v4/public/bloblang"
	// The methods on time and on sized numbers are registered by no smaller public package.
	_ "github.com/redpanda-data/benthos/v4/public/components/pure"
	"github.com/redpanda-data/benthos/v4/public/service"
)

func main() {
	table, err := os.ReadFile(os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	var processor, input string
	var agreed, differed, wrong int
	for line := range strings.SplitSeq(string(table), "\n") {
		word, rest, _ := strings.Cut(line, " ")
		mapping, expected, shouldAgree := strings.Cut(line, " ==> ")
		shouldDiffer := false
		if !shouldAgree {
			mapping, expected, shouldDiffer = strings.Cut(line, " =/> ")
		}
		switch {
		case word == "processor":
			processor = rest
		case word == "input":
			input = rest
		case word != "#" && (shouldAgree || shouldDiffer):
			got := outcome(processor, mapping, input)
			if same(got, expected) != shouldAgree {
				wrong++
				fmt.Printf("%s\n  Benthos gives %s\n", line, got)
			} else if shouldAgree {
				agreed++
			} else {
				differed++
			}
		}
	}
	fmt.Printf("Benthos agrees on %d cases and differs on %d, as marked; %d are marked wrongly\n", agreed, differed, wrong)
	if wrong > 0 || agreed == 0 {
		os.Exit(1)
	}
}

func outcome(processor, mapping, input string) string {
	lines := strings.Split(mapping, ";;")
	for i, line := range lines {
		lines[i] = strings.TrimSpace(line)
	}
	executor, err := bloblang.Parse(strings.Join(lines, "\n"))
	if err != nil {
		return "error: " + err.Error()
	}
	message := service.NewMessage([]byte(input))
	message.MetaSetMut("topic", "orders")
	if processor == "mutation" {
		message, err = message.BloblangMutate(executor)
	} else {
		message, err = message.BloblangQuery(executor)
	}
	if err != nil {
		return "error: " + err.Error()
	} else if message == nil {
		return "dropped"
	}
	payload, err := message.AsBytes()
	if err != nil {
		return "error: " + err.Error()
	}
	return string(payload)
}

// same compares JSON by exact value. The words of a failure, and whether it comes at load, are each program's own.
func same(got, expected string) bool {
	if strings.HasPrefix(expected, "error: ") || strings.HasPrefix(expected, "refused: ") {
		return strings.HasPrefix(got, "error: ")
	}
	return reflect.DeepEqual(parse(got), parse(expected))
}

func parse(text string) any {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	var value any
	if !json.Valid([]byte(text)) || decoder.Decode(&value) != nil {
		return []byte(text)
	}
	return inLowestTerms(value)
}

func inLowestTerms(value any) any {
	switch value := value.(type) {
	case json.Number:
		exact, _ := new(big.Rat).SetString(value.String())
		return json.Number(exact.String())
	case []any:
		for i, item := range value {
			value[i] = inLowestTerms(item)
		}
	case map[string]any:
		for key, member := range value {
			value[key] = inLowestTerms(member)
		}
	}
	return value
}
