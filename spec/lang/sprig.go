package lang

import (
	"encoding/base64"
	"errors"
	"maps"
	"math/rand/v2"
	"slices"

	"github.com/Masterminds/sprig/v3"
	"github.com/google/uuid"
)

const (
	readsEnvironment = "reads the server's environment"
	makesKeys        = "works with keys or passwords, which is slow and not repeatable"
)

// refused gives the reason for each function that an expression may not call.
var refused = map[string]string{
	"sprig.env":                      readsEnvironment,
	"sprig.expandenv":                readsEnvironment,
	"sprig.getHostByName":            "uses the network",
	"sprig.bcrypt":                   makesKeys,
	"sprig.htpasswd":                 makesKeys,
	"sprig.derivePassword":           makesKeys,
	"sprig.encryptAES":               makesKeys,
	"sprig.genPrivateKey":            makesKeys,
	"sprig.buildCustomCert":          makesKeys,
	"sprig.genCA":                    makesKeys,
	"sprig.genCAWithKey":             makesKeys,
	"sprig.genSelfSignedCert":        makesKeys,
	"sprig.genSelfSignedCertWithKey": makesKeys,
	"sprig.genSignedCert":            makesKeys,
	"sprig.genSignedCertWithKey":     makesKeys,
}

// sprigFunctions is sprig, without what is refused and with what is not repeatable replaced.
func sprigFunctions() map[string]any {
	all := sprig.GenericFuncMap()
	maps.DeleteFunc(all, func(name string, _ any) bool { return refused["sprig."+name] != "" })
	maps.Copy(all, clockFunctions(all))
	maps.Copy(all, randomFunctions())
	all["values"] = mapValues
	all["keys"] = func(dicts ...map[string]any) []string {
		keys := []string{}
		for _, dict := range dicts {
			keys = append(keys, slices.Sorted(maps.Keys(dict))...)
		}
		return keys
	}
	for name, must := range map[string]string{"merge": "mustMerge", "mergeOverwrite": "mustMergeOverwrite"} {
		all[must] = onCopies(all[must].(mergeFunc))
		all[name] = all[must]
	}
	return all
}

type mergeFunc = func(map[string]any, ...map[string]any) (any, error)

// onCopies makes merge work on copies. With maps that share parts, the outcome would depend on the order of keys.
func onCopies(merge mergeFunc) mergeFunc {
	return func(first map[string]any, rest ...map[string]any) (any, error) {
		dicts := append([]map[string]any{first}, rest...)
		for i, dict := range dicts {
			tree, err := jsonTree(dict)
			if err != nil {
				return nil, err
			}
			dicts[i], _ = tree.(map[string]any)
		}
		return merge(dicts[0], dicts[1:]...)
	}
}

// randomFunctions replaces sprig's random functions by ones that draw from the Evaluator's seed.
func randomFunctions() map[string]any {
	const (
		digits  = "0123456789"
		letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
		marks   = " !\"#$%&'()*+,-./:;<=>?@[\\]^_`{|}~"
	)
	from := func(alphabet string) any {
		return func(e *Evaluator, count int) string {
			text := make([]byte, max(count, 0))
			for i := range text {
				text[i] = alphabet[e.rng().IntN(len(alphabet))]
			}
			return string(text)
		}
	}
	return map[string]any{
		"randNumeric":  from(digits),
		"randAlpha":    from(letters),
		"randAlphaNum": from(letters + digits),
		"randAscii":    from(letters + digits + marks),
		"randBytes": func(e *Evaluator, count int) string {
			return base64.StdEncoding.EncodeToString(e.randomBytes(count))
		},
		"randInt": func(e *Evaluator, low, high int) (int, error) {
			if high <= low {
				return 0, errors.New("the range is empty")
			}
			return low + e.rng().IntN(high-low), nil
		},
		"shuffle": func(e *Evaluator, text string) string {
			runes := []rune(text)
			e.rng().Shuffle(len(runes), func(i, j int) { runes[i], runes[j] = runes[j], runes[i] })
			return string(runes)
		},
		"uuidv4": func(e *Evaluator) string {
			id := uuid.UUID(e.randomBytes(len(uuid.Nil)))
			id[6], id[8] = id[6]&0x0f|0x40, id[8]&0x3f|0x80 // version and variant
			return id.String()
		},
	}
}

func (e *Evaluator) rng() *rand.Rand {
	e.noteVaries()
	return e.random
}

func (e *Evaluator) randomBytes(count int) []byte {
	data := make([]byte, max(count, 0))
	for i := range data {
		data[i] = byte(e.rng().Uint32() & 0xff)
	}
	return data
}
