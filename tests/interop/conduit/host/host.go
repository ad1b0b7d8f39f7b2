// Package host runs a standalone processor as Conduit does: on wazero, with the messages of Conduit's processor SDK
// and the same rules for buffers. Unlike Conduit it offers no WASI, so a module that needs any does not load.
package host

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/conduitio/conduit-commons/opencdc"
	opencdcv1 "github.com/conduitio/conduit-commons/proto/opencdc/v1"
	"github.com/conduitio/conduit-processor-sdk/pprocutils"
	processorv1 "github.com/conduitio/conduit-processor-sdk/proto/processor/v1"
	utilsv1 "github.com/conduitio/conduit-processor-sdk/proto/procutils/v1"
	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"
	"google.golang.org/protobuf/proto"
)

// Module is a compiled file.
type Module struct {
	wazero.CompiledModule
	runtime wazero.Runtime
}

// Services answer a module's requests, with a message or an error code.
type Services struct {
	HTTP   func(*utilsv1.HTTPRequest) (proto.Message, uint32)
	Schema func(*utilsv1.GetSchemaRequest) (proto.Message, uint32)
}

// Processor is a running instance of a module.
type Processor struct {
	// V2 sends records as opencdc.v2.
	V2 bool
	// Busy sums the time from handing the module a command until it answers, if Timed is set.
	Busy  time.Duration
	Timed bool

	services Services
	instance api.Module
	commands chan *processorv1.CommandRequest
	answers  chan *processorv1.CommandResponse
	stopped  chan struct{}
	trap     error
	// waiting is a command that did not fit the module's buffer.
	waiting *processorv1.CommandRequest
	handed  time.Time
	// kept is an answer that did not fit, and keptFor a view of the buffer that asked for it.
	kept, keptFor []byte
}

// Result is what became of one record.
type Result struct {
	opencdc.Record
	Err error
}

type processorKey struct{}

// Load compiles a module.
func Load(path string) (*Module, error) {
	ctx := context.Background()
	runtime := wazero.NewRuntime(ctx)
	builder := runtime.NewHostModuleBuilder("conduit")
	for name, function := range map[string]func(*Processor, []byte) uint32{
		"command_request":  (*Processor).commandRequest,
		"command_response": (*Processor).commandResponse,
		"get_schema":       func(p *Processor, buffer []byte) uint32 { return serve(p, buffer, p.services.Schema) },
		"http_request":     func(p *Processor, buffer []byte) uint32 { return serve(p, buffer, p.services.HTTP) },
	} {
		call := api.GoModuleFunc(func(ctx context.Context, module api.Module, stack []uint64) {
			buffer, ok := module.Memory().Read(uint32(stack[0]), uint32(stack[1]))
			if !ok {
				panic("the buffer is outside the module's memory")
			}
			stack[0] = uint64(function(ctx.Value(processorKey{}).(*Processor), buffer))
		})
		integers := []api.ValueType{api.ValueTypeI32, api.ValueTypeI32}
		builder.NewFunctionBuilder().WithGoModuleFunction(call, integers, integers[:1]).Export(name)
	}
	if _, err := builder.Instantiate(ctx); err != nil {
		return nil, err
	}
	code, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	compiled, err := runtime.CompileModule(ctx, code)
	return &Module{compiled, runtime}, err
}

// Start makes an instance and calls its _start.
func (m *Module) Start(services Services) (*Processor, error) {
	p := &Processor{
		services: services,
		commands: make(chan *processorv1.CommandRequest),
		answers:  make(chan *processorv1.CommandResponse),
		stopped:  make(chan struct{}),
	}
	ctx := context.WithValue(context.Background(), processorKey{}, p)
	var err error
	p.instance, err = m.runtime.InstantiateModule(ctx, m.CompiledModule, wazero.NewModuleConfig().WithName("").WithStartFunctions())
	if err != nil {
		return nil, err
	}
	go func() {
		_, p.trap = p.instance.ExportedFunction("_start").Call(ctx)
		close(p.stopped)
	}()
	return p, nil
}

// Specify asks what the module is.
func (p *Processor) Specify() (*processorv1.Specify_Response, error) {
	return command(p, &processorv1.CommandRequest{Request: &processorv1.CommandRequest_Specify{}},
		(*processorv1.CommandResponse).GetSpecify)
}

// Configure passes the settings on unchecked.
func (p *Processor) Configure(settings map[string]string) error {
	request := &processorv1.CommandRequest_Configure{Configure: &processorv1.Configure_Request{Parameters: settings}}
	_, err := command(p, &processorv1.CommandRequest{Request: request}, (*processorv1.CommandResponse).GetConfigure)
	return err
}

// Open follows Configure.
func (p *Processor) Open() error {
	_, err := command(p, &processorv1.CommandRequest{Request: &processorv1.CommandRequest_Open{}},
		(*processorv1.CommandResponse).GetOpen)
	return err
}

// Process sends one batch. There may be fewer results than records.
func (p *Processor) Process(records ...opencdc.Record) ([]Result, error) {
	batch := &processorv1.Process_Request{}
	if p.V2 {
		batch.ProtoReflect().SetUnknown(batchV2(records))
	} else {
		batch.Records = make([]*opencdcv1.Record, len(records))
		for i, record := range records {
			batch.Records[i] = &opencdcv1.Record{}
			if err := record.ToProto(batch.Records[i]); err != nil {
				return nil, err
			}
		}
	}
	answer, err := command(p, &processorv1.CommandRequest{Request: &processorv1.CommandRequest_Process{Process: batch}},
		(*processorv1.CommandResponse).GetProcess)
	results := make([]Result, len(answer.GetRecords()))
	for i, result := range answer.GetRecords() {
		switch {
		case result.GetErrorRecord().GetError() != nil:
			results[i].Err = errors.New(result.GetErrorRecord().Error.Message)
		case p.V2:
			results[i].Record = resultV2(result.ProtoReflect().GetUnknown())
		case result.GetSingleRecord() == nil:
			return nil, fmt.Errorf("an unexpected result: %v", result)
		default:
			err = errors.Join(err, results[i].FromProto(result.GetSingleRecord()))
		}
	}
	return results, err
}

// Stop tears the processor down, and waits for _start to return.
func (p *Processor) Stop() error {
	_, err := command(p, &processorv1.CommandRequest{Request: &processorv1.CommandRequest_Teardown{}},
		(*processorv1.CommandResponse).GetTeardown)
	close(p.commands)
	<-p.stopped
	return errors.Join(err, p.trap, p.instance.Close(context.Background()))
}

// Memory is the size of the module's memory, which never shrinks.
func (p *Processor) Memory() uint32 {
	return p.instance.Memory().Size()
}

func command[T any](p *Processor, request *processorv1.CommandRequest, pick func(*processorv1.CommandResponse) *T) (*T, error) {
	select {
	case p.commands <- request:
	case <-p.stopped:
	}
	select {
	case <-p.stopped:
		return nil, fmt.Errorf("the module has stopped: %w", p.trap)
	case answer := <-p.answers:
		if answer.GetError() != nil {
			return nil, errors.New(answer.GetError().Message)
		}
		if pick(answer) == nil {
			return nil, fmt.Errorf("an answer of the wrong kind: %v", answer)
		}
		return pick(answer), nil
	}
}

func (p *Processor) commandRequest(buffer []byte) uint32 {
	if p.waiting == nil {
		if p.waiting = <-p.commands; p.waiting == nil {
			return pprocutils.ErrorCodeNoMoreCommands
		}
	}
	size := proto.Size(p.waiting)
	if size <= len(buffer) {
		if _, err := (proto.MarshalOptions{}).MarshalAppend(buffer[:0], p.waiting); err != nil {
			return pprocutils.ErrorCodeUnknownCommandRequest
		}
		p.waiting = nil
	}
	if p.Timed {
		p.handed = time.Now()
	}
	return uint32(size)
}

func (p *Processor) commandResponse(buffer []byte) uint32 {
	if p.Timed {
		p.Busy += time.Since(p.handed)
	}
	answer := &processorv1.CommandResponse{}
	if err := proto.Unmarshal(buffer, answer); err != nil {
		panic(err)
	}
	p.answers <- answer
	return 0
}

// serve parses all of the buffer as the request, unless it repeats the one whose answer did not fit.
func serve[T any, Request interface {
	*T
	proto.Message
}](p *Processor, buffer []byte, service func(Request) (proto.Message, uint32)) uint32 {
	if p.kept == nil || !bytes.HasPrefix(buffer, p.keptFor) {
		request := Request(new(T))
		if proto.Unmarshal(buffer, request) != nil {
			return pprocutils.ErrorCodeInternal
		}
		answer, code := service(request)
		if code != 0 {
			return code
		}
		p.kept, p.keptFor = must(proto.Marshal(answer)), buffer
	}
	size := len(p.kept)
	if size <= len(buffer) {
		copy(buffer, p.kept)
		p.kept = nil
	}
	return uint32(size)
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
