// The Go peers, speaking the protocol that driver/workers.py describes.
package main

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"strconv"
	"strings"
	"time"
)

// A step converts one message. Its output may be overwritten by the next call.
type step func(message []byte) ([]byte, error)

// A codec is one library with one compiled schema. What the library cannot do is nil.
type codec struct {
	toJSON, fromJSON step
	// toValue's result may be overwritten by the next call, and keptValue's may not.
	toValue, keptValue func(message []byte) (any, error)
	fromValue          func(value any) ([]byte, error)
}

var libraries = map[string]func(stem string, samples [][]byte) (codec, error){
	"hamba":     openHamba,
	"dynamicpb": openDynamicpb,
	"hyperpb":   openHyperpb,
}

// A task has the timed conversion of message i, and the conversion whose output is checked.
type task struct {
	messages [][]byte
	timed    func(i int) error
	checked  step
}

func main() {
	// With a heap this small, the default would collect many times a round.
	debug.SetGCPercent(800)
	var current task
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		if reply, err := current.answer(strings.Split(lines.Text(), "\t")); err != nil {
			fmt.Println("error", strings.ReplaceAll(err.Error(), "\n", " "))
		} else {
			fmt.Println("ok", reply)
		}
	}
}

func (t *task) answer(request []string) (float64, error) {
	switch request[0] {
	case "open":
		return 0, t.open(request[1], request[2], request[3])
	case "dump":
		return 0, t.dump(request[1])
	case "time":
		milliseconds, err := strconv.Atoi(request[1])
		if err != nil {
			return 0, err
		}
		return t.time(time.Duration(milliseconds) * time.Millisecond)
	}
	return 0, fmt.Errorf("unexpected request %q", request)
}

func (t *task) open(direction, stem, input string) error {
	rest, err := os.ReadFile(input)
	if err != nil {
		return err
	}
	var messages [][]byte
	for len(rest) > 0 {
		end := 4 + binary.BigEndian.Uint32(rest)
		messages, rest = append(messages, rest[4:end]), rest[end:]
	}
	c, err := libraries[os.Args[1]](stem, messages)
	if err != nil {
		return err
	}
	t.messages = messages
	t.timed = func(i int) error { _, err := t.checked(messages[i]); return err }
	t.checked = func(message []byte) ([]byte, error) {
		value, err := c.toValue(message)
		if err != nil {
			return nil, err
		}
		return c.fromValue(value)
	}
	switch {
	case direction == "to-json":
		t.checked = c.toJSON
	case direction == "from-json" && c.fromJSON != nil:
		t.checked = c.fromJSON
	case direction == "to-value":
		t.timed = func(i int) error { _, err := c.toValue(messages[i]); return err }
	case direction == "from-value" && c.keptValue != nil:
		values := make([]any, len(messages))
		for i, message := range messages {
			if values[i], err = c.keptValue(message); err != nil {
				return err
			}
		}
		t.timed = func(i int) error { _, err := c.fromValue(values[i]); return err }
	default:
		return errors.ErrUnsupported
	}
	return nil
}

func (t *task) dump(file string) error {
	var all []byte
	for _, message := range t.messages {
		out, err := t.checked(message)
		if err != nil {
			return err
		}
		all = append(binary.BigEndian.AppendUint32(all, uint32(len(out))), out...)
	}
	return os.WriteFile(file, all, 0o644)
}

// time gives nanoseconds a message, over whole passes.
func (t *task) time(atLeast time.Duration) (float64, error) {
	start, done := time.Now(), 0
	for ; done == 0 || time.Since(start) < atLeast; done += len(t.messages) {
		for i := range t.messages {
			if err := t.timed(i); err != nil {
				return 0, err
			}
		}
	}
	return float64(time.Since(start)) / float64(done), nil
}
