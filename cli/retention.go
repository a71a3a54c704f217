package cli

import (
	"math"

	"github.com/spf13/pflag"

	"github.com/weirflow/weir/structs"
)

// addRetention adds the flags that bound how long finished workflows are kept, and returns a function that reads them.
func addRetention(flags *pflag.FlagSet) func() (structs.Retention, error) {
	const mebibyte = 1 << 20
	r := structs.DefaultRetention()
	flags.DurationVar(&r.Age, "retention-age", r.Age, "archive a workflow that has no ttlStrategy this `DURATION` after its end; 0 never does")
	flags.IntVar(&r.Count, "retention-count", r.Count, "keep at most `N` finished workflows out of the archive; 0 is no bound")
	flags.DurationVar(&r.ArchiveAge, "archive-age", r.ArchiveAge, "delete a workflow that has been in the archive for this `DURATION`; 0 never does")
	flags.IntVar(&r.ArchiveCount, "archive-count", r.ArchiveCount, "keep at most `N` workflows in the archive; 0 is no bound")
	size := flags.Int("archive-mib", r.ArchiveBytes/mebibyte, "keep at most `N` MiB, compressed, in the archive; 0 is no bound")
	return func() (structs.Retention, error) {
		if min(r.Age, r.ArchiveAge) < 0 || min(r.Count, r.ArchiveCount, *size) < 0 {
			return r, usagef("no --retention-* or --archive-* flag can be negative; 0 is no bound")
		}
		r.ArchiveBytes = min(*size, math.MaxInt/mebibyte) * mebibyte
		if r == (structs.Retention{}) {
			// An agent would take that for the default.
			r.Count = math.MaxInt
		}
		return r, nil
	}
}
