// Package command holds what every command shares: the Env that it runs with, its exit codes, the flag -o and the checks of its arguments.
// Start reading at Env, and then exit.go and output.go.
package command

import (
	"fmt"
	"io"
	"strings"

	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/cli/render"
)

// Env is what a command runs with.
type Env struct {
	Stdin          io.Reader
	Stdout, Stderr *Stream
	Version        string
	// Config says how to reach the cluster. It starts as the WEIR_ variables have it.
	Config api.Config
	// Client is set before a command that talks to an agent runs.
	Client *api.Client
}

// NewEnv returns an Env with the given standard streams.
func NewEnv(stdin io.Reader, stdout, stderr io.Writer) *Env {
	return &Env{Stdin: stdin, Stdout: &Stream{out: stdout}, Stderr: &Stream{out: stderr}, Config: api.ConfigFromEnv()}
}

// ClientFor returns a client in a workflow's namespace.
func (env *Env) ClientFor(w *api.Workflow) *api.Client {
	return env.Client.InNamespace(w.Metadata.Namespace)
}

// Errorf, Warnf, Notef and Note write a labelled message to standard error.
func (env *Env) Errorf(format string, args ...any) { env.say(render.Red, "error", format, args...) }
func (env *Env) Warnf(format string, args ...any)  { env.say(render.Yellow, "warning", format, args...) }
func (env *Env) Notef(format string, args ...any)  { env.say(render.Cyan, "note", format, args...) }
func (env *Env) Note(message string)               { env.Notef("%s", message) }

func (env *Env) say(color render.Color, label, format string, args ...any) {
	env.Stderr.Print(env.Stderr.Style().Paint(color, label+":") + " " + render.Printable(fmt.Sprintf(format, args...)))
}

// Stream is standard output or standard error.
type Stream struct {
	out io.Writer
	// OnError, if set, is told of a failed write, so that no command has to check its own.
	OnError func(error)
}

func (s *Stream) Write(p []byte) (int, error) {
	n, err := s.out.Write(p)
	if err != nil && s.OnError != nil {
		s.OnError(err)
	}
	return n, err
}

// Style returns what the stream can show.
func (s *Stream) Style() render.Style { return render.Detect(s.out) }

// Page is Style without a bound on the height, for text that may scroll.
func (s *Stream) Page() render.Style {
	style := s.Style()
	style.Height = 0
	return style
}

// Print writes each line with a newline.
func (s *Stream) Print(lines ...string) {
	if len(lines) > 0 {
		fmt.Fprintln(s, strings.Join(lines, "\n"))
	}
}
