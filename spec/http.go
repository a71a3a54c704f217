package spec

// HTTP is a template that makes one request. The body of the response is its result.
type HTTP struct {
	Method             string       `json:"method,omitempty"`
	URL                string       `json:"url,omitempty"`
	Headers            []HTTPHeader `json:"headers,omitempty"`
	Body               string       `json:"body,omitempty"`
	BodyFrom           *HTTPBody    `json:"bodyFrom,omitempty"`
	TimeoutSeconds     *int64       `json:"timeoutSeconds,omitempty"`
	SuccessCondition   string       `json:"successCondition,omitempty"`
	InsecureSkipVerify bool         `json:"insecureSkipVerify,omitempty"`
}

// Header is an HTTP header with a literal value.
type Header struct {
	Name  string `json:"name,omitempty"`
	Value string `json:"value,omitempty"`
}

// HTTPHeader is a header whose value may be secret.
type HTTPHeader struct {
	Header
	ValueFrom *HeaderSource `json:"valueFrom,omitempty"`
}

// HeaderSource names the Secret that holds a header's value.
type HeaderSource struct {
	SecretKeyRef *KeyRef `json:"secretKeyRef,omitempty"`
}

// HTTPBody is a binary request body.
type HTTPBody struct {
	Bytes []byte `json:"bytes,omitempty"`
}
