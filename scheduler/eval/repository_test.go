package eval

import (
	"strings"
	"testing"
)

func TestARepositoryMayBeWrittenInAnyStyle(t *testing.T) {
	for _, text := range []string{
		"  s3:\n    bucket: b\n    keyFormat: a/b\n",
		"---\n# none\n---\ns3: {bucket: b, keyFormat: a/b}\n---\n",
		"\ufeff# ours\r\ns3:\r\n  bucket: b\r\n  keyFormat: a/b\r\n",
		"\ufeff\t" + `{"s3": {"bucket": "b", "keyFormat": "a\/b"}}`,
	} {
		if r, err := parseRepository(text); err != nil || r.location.Address().Bucket != "b" || r.KeyFormat != "a/b" {
			t.Errorf("%q gives %+v, %v", text, r, err)
		}
	}
	if _, err := parseRepository("archiveLogs: true\n---\ns3: {bucket: b}"); err == nil || !strings.Contains(err.Error(), "line 2: a repository is one document") {
		t.Errorf("two documents give %v", err)
	}
}
