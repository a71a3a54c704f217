package command

import (
	"errors"
	"io"
	"testing"

	"github.com/weirflow/weir/api"
)

func TestAnUnknownOutcomeHasItsOwnExitCode(t *testing.T) {
	env := NewEnv(nil, io.Discard, io.Discard)
	equal(t, ExitUnknown, env.Report(nil, &api.Error{Code: api.CodeOutcomeUnknown}))
	equal(t, ExitFailed, env.Report(nil, &api.Error{Code: api.CodeConflict}))
}

func TestARefusalDoesNotHideAWorseOutcome(t *testing.T) {
	const unknown = ExitError(ExitUnknown)
	for _, c := range []struct{ first, second, want error }{
		{ErrFailed, unknown, unknown}, {unknown, ErrFailed, unknown}, {ErrFailed, nil, ErrFailed}, {nil, ErrFailed, ErrFailed}, {nil, nil, nil},
	} {
		if got := Worse(c.first, c.second); !errors.Is(got, c.want) {
			t.Errorf("%v and then %v give %v, want %v", c.first, c.second, got, c.want)
		}
	}
}
