package lang

import (
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"time"
)

// noteVaries tells an observing Scope that the result depends on the time or on chance.
func (e *Evaluator) noteVaries() {
	if observer, ok := e.scope.(Observer); ok {
		observer.Varies()
	}
}

func (e *Evaluator) clock() time.Time {
	e.noteVaries()
	return e.now
}

// loadZone treats the local zone as UTC, so that all servers agree.
func loadZone(name string) (*time.Location, error) {
	if name == "Local" {
		return time.UTC, nil
	}
	zone, err := time.LoadLocation(name)
	if err != nil || name == "localtime" { // some systems link that name to their own zone
		return nil, fmt.Errorf("unknown time zone %q", excerpt(name))
	}
	return zone, nil
}

// nowIn is expr's now([zone]).
func (e *Evaluator) nowIn(zone ...*time.Location) (time.Time, error) {
	switch len(zone) {
	case 0:
		return e.clock(), nil
	case 1:
		return e.clock().In(zone[0]), nil
	}
	return time.Time{}, errors.New("wrong number of arguments")
}

// dateInUTC wraps expr's date([zone,] text[, layout[, zone name]]) so that it defaults to UTC, not to the machine's zone.
func dateInUTC(date func(*Evaluator, []any) (any, error)) func(*Evaluator, []any) (any, error) {
	return func(e *Evaluator, args []any) (any, error) {
		zone, ok := args[0].(*time.Location)
		if ok {
			args = args[1:]
		} else {
			zone = time.UTC
		}
		if len(args) == 3 {
			var err error
			if zone, err = loadZone(fmt.Sprint(args[2])); err != nil {
				return nil, err
			}
			args = args[:2]
		}
		return date(e, slices.Concat([]any{zone}, args))
	}
}

// asTime reads a time, Unix seconds, or RFC 3339 text.
func asTime(value any) (time.Time, bool) {
	switch v := value.(type) {
	case time.Time:
		return v, true
	case string:
		t, err := time.ParseInLocation(time.RFC3339, v, time.UTC)
		return t, err == nil
	case map[string]any:
		// workflow.creationTimestamp is a map, because its other formats lie below it.
		return asTime(v["RFC3339"])
	case int, int64, float64:
		seconds := math.Trunc(number(v))
		return time.Unix(int64(seconds), 0).UTC(), isWhole(seconds)
	}
	return time.Time{}, false
}

// timeOrNow follows sprig, whose date functions take anything that is not a time as now.
func (e *Evaluator) timeOrNow(value any) time.Time {
	if t, ok := asTime(value); ok {
		return t
	}
	return e.clock()
}

func (e *Evaluator) dateInZone(layout string, date any, zoneName string) (string, error) {
	if date == nil {
		return "", errors.New("the date is nil")
	}
	zone, err := loadZone(zoneName)
	if err != nil {
		zone = time.UTC // as sprig does
	}
	return e.timeOrNow(date).In(zone).Format(layout), nil
}

// asDuration converts a number, or the time since an instant, to the int64 that sprig's duration functions want.
func (e *Evaluator) asDuration(value any) any {
	if t, ok := value.(time.Time); ok {
		return int64(e.clock().Sub(t))
	}
	if v, ok := convert(value, reflect.TypeFor[int64]()); ok {
		return v.Int()
	}
	return value
}

// clockFunctions replaces the functions of sprig that read the clock or the local zone.
func clockFunctions(sprig map[string]any) map[string]any {
	duration, round := sprig["duration"].(func(any) string), sprig["durationRound"].(func(any) string)
	parse := func(layout, text string) (time.Time, error) { return time.ParseInLocation(layout, text, time.UTC) }
	return map[string]any{
		"now":          func(e *Evaluator) time.Time { return e.clock() },
		"ago":          func(e *Evaluator, t any) string { return e.clock().Sub(e.timeOrNow(t)).Round(time.Second).String() },
		"date":         func(e *Evaluator, layout string, t any) (string, error) { return e.dateInZone(layout, t, "UTC") },
		"dateInZone":   (*Evaluator).dateInZone,
		"date_in_zone": (*Evaluator).dateInZone,
		"htmlDate":     func(e *Evaluator, t any) (string, error) { return e.dateInZone(time.DateOnly, t, "UTC") },
		"htmlDateInZone": func(e *Evaluator, t any, zone string) (string, error) {
			return e.dateInZone(time.DateOnly, t, zone)
		},
		"duration":      func(e *Evaluator, seconds any) string { return duration(e.asDuration(seconds)) },
		"durationRound": func(e *Evaluator, d any) string { return round(e.asDuration(d)) },
		"mustToDate":    parse,
		"toDate": func(layout, text string) time.Time {
			t, _ := parse(layout, text) // sprig gives the zero time
			return t
		},
	}
}
