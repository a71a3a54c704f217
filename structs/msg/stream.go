package msg

import "io"

// Stream lets a call carry more bytes than fit in memory. A request becomes a Streamer by embedding it.
//
// While the call lasts, its handler calls Exchange, and the function that the caller has put there runs, however many agents
// lie between the two. To send bytes, the handler passes them in a part. To get bytes, it passes an empty part, and the
// answer has the next ones, or none at the end. One part is under way at a time, so the slower side sets the pace.
type Stream struct {
	Exchange func(Part) (Part, error) `codec:"-"`
}

// Streamer is a request that has a Stream.
type Streamer interface{ Streamed() *Stream }

func (s *Stream) Streamed() *Stream { return s }

// Part is a piece of a stream.
type Part struct {
	// Offset is how many bytes the handler has sent or got before. A call that is tried again starts at zero, which its caller must notice.
	Offset int64
	// Data is valid until the next exchange.
	Data []byte
	// Workflow takes the place of Data in a stream of a workflow, whose Offset counts parts.
	Workflow *WorkflowDetail `codec:",omitempty"`
	// QueryMeta is set in the parts of a query's answer.
	QueryMeta
}

// PartReader is for a handler that gets bytes. It asks the caller for one part after another.
type PartReader struct {
	Stream
	offset int64
	unread []byte
}

func (r *PartReader) Read(p []byte) (int, error) {
	if len(r.unread) == 0 {
		part, err := r.Exchange(Part{Offset: r.offset})
		if err != nil {
			return 0, err
		}
		if len(part.Data) == 0 {
			return 0, io.EOF
		}
		r.offset, r.unread = r.offset+int64(len(part.Data)), part.Data
	}
	n := copy(p, r.unread)
	r.unread = r.unread[n:]
	return n, nil
}
