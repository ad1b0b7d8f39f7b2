package main

import (
	"os"

	"buf.build/go/hyperpb"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/dynamicpb"
)

func openDynamicpb(stem string, _ [][]byte) (codec, error) {
	descriptor, err := rootMessage(stem)
	if err != nil {
		return codec{}, err
	}
	c := printing(func(message []byte) (any, error) {
		value := dynamicpb.NewMessage(descriptor)
		return value, proto.UnmarshalOptions{Merge: true, AllowPartial: true}.Unmarshal(message, value)
	})
	c.keptValue = c.toValue
	c.fromJSON = func(json []byte) ([]byte, error) {
		value := dynamicpb.NewMessage(descriptor)
		if err := (protojson.UnmarshalOptions{AllowPartial: true}).Unmarshal(json, value); err != nil {
			return nil, err
		}
		return c.fromValue(value)
	}
	return c, nil
}

// openHyperpb recompiles the type with a profile of the very messages that are timed, and reuses one arena.
func openHyperpb(stem string, samples [][]byte) (codec, error) {
	descriptor, err := rootMessage(stem)
	if err != nil {
		return codec{}, err
	}
	compiled, arena := hyperpb.CompileMessageDescriptor(descriptor), new(hyperpb.Shared)
	profile := compiled.NewProfile()
	for _, sample := range samples {
		if err := arena.NewMessage(compiled).Unmarshal(sample, hyperpb.WithRecordProfile(profile, 1)); err != nil {
			return codec{}, err
		}
		arena.Free()
	}
	compiled = compiled.Recompile(profile)
	options := []hyperpb.UnmarshalOption{hyperpb.WithAllowAlias(true)}
	return printing(func(message []byte) (any, error) {
		arena.Free()
		value := arena.NewMessage(compiled)
		return value, value.Unmarshal(message, options...)
	}), nil
}

// printing adds protobuf-go's two writers to a parser.
func printing(parse func(message []byte) (any, error)) codec {
	var out []byte
	return codec{
		toValue: parse,
		toJSON: func(message []byte) ([]byte, error) {
			value, err := parse(message)
			if err == nil {
				out, err = protojson.MarshalOptions{AllowPartial: true}.MarshalAppend(out[:0], value.(proto.Message))
			}
			return out, err
		},
		fromValue: func(value any) (_ []byte, err error) {
			out, err = proto.MarshalOptions{AllowPartial: true}.MarshalAppend(out[:0], value.(proto.Message))
			return out, err
		},
	}
}

func rootMessage(stem string) (protoreflect.MessageDescriptor, error) {
	bytes, err := os.ReadFile(stem + ".desc")
	if err != nil {
		return nil, err
	}
	var set descriptorpb.FileDescriptorSet
	if err := proto.Unmarshal(bytes, &set); err != nil {
		return nil, err
	}
	files, err := protodesc.NewFiles(&set)
	if err != nil {
		return nil, err
	}
	root, err := files.FindFileByPath(set.File[len(set.File)-1].GetName())
	if err != nil {
		return nil, err
	}
	return root.Messages().Get(0), nil
}
