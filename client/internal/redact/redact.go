// Package redact keeps secrets out of a node's messages and its tasks' logs.
package redact

import (
	"errors"
	"net/url"
)

// URL drops the URL from an error, as it may hold a secret.
func URL(err error) error {
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return failed.Err
	}
	return err
}
