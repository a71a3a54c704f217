package spec

// RetryStrategy says when a template is run again. Without a limit, it may be retried for ever.
type RetryStrategy struct {
	Limit       IntOrString    `json:"limit,omitempty"`
	RetryPolicy RetryPolicy    `json:"retryPolicy,omitempty"`
	Expression  string         `json:"expression,omitempty"`
	Backoff     *Backoff       `json:"backoff,omitempty"`
	Affinity    *RetryAffinity `json:"affinity,omitempty"`
}

// RetryPolicy says whether failures, errors or both are retried.
type RetryPolicy string

// The default is OnFailure, or Always when the strategy has an expression.
const (
	RetryAlways           RetryPolicy = "Always"
	RetryOnFailure        RetryPolicy = "OnFailure"
	RetryOnError          RetryPolicy = "OnError"
	RetryOnTransientError RetryPolicy = "OnTransientError"
)

// Backoff is the wait between attempts.
type Backoff struct {
	Duration    string      `json:"duration,omitempty"`
	Factor      IntOrString `json:"factor,omitempty"`
	Cap         string      `json:"cap,omitempty"`
	MaxDuration string      `json:"maxDuration,omitempty"`
}

// RetryAffinity keeps an attempt off the nodes where earlier ones failed.
type RetryAffinity struct {
	NodeAntiAffinity *Empty `json:"nodeAntiAffinity,omitempty"`
}
