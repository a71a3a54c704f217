// Package docs holds the part of the manual that agents serve.
package docs

import _ "embed"

// OpenAPI describes the routes under /v1. `make openapi` writes it.
//
//go:embed openapi.json
var OpenAPI []byte
