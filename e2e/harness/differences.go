package harness

import "fmt"

// Differences says where one decoded JSON value lacks something of another. It may have further keys.
func Differences(at string, want, got any) (found []string) {
	switch want := want.(type) {
	case map[string]any:
		if got, ok := got.(map[string]any); ok {
			for key, value := range want {
				found = append(found, Differences(at+"."+key, value, got[key])...)
			}
			return found
		}
	case []any:
		if got, ok := got.([]any); ok && len(got) == len(want) {
			for i, value := range want {
				found = append(found, Differences(fmt.Sprintf("%s[%d]", at, i), value, got[i])...)
			}
			return found
		}
	default:
		if want == got {
			return nil
		}
	}
	return []string{fmt.Sprintf("%s is %.300v, and was %.300v", at, fmt.Sprint(got), fmt.Sprint(want))}
}
