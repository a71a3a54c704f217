package structs

// LimitRequest sets the limit of the semaphore that it names, in full or by as much of its end as is unique.
type LimitRequest struct {
	ObjectRequest
	Limit int
}
