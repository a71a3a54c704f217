package validate

import (
	"regexp"

	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/spec/lang"
	"github.com/weirflow/weir/structs/limits"
)

func checkSynchronization(s *spec.Synchronization, at position) {
	if s == nil {
		return
	}
	// entry returns the position of lock i. Argo 3's single mutex or semaphore comes after those in the list.
	entry := func(list, single string, i, listed int) position {
		if i < listed {
			return at.Field(list).Index(i)
		}
		return at.Field(single)
	}
	type lock struct{ kind, namespace, name, key string }
	listed := map[lock]bool{}
	once := func(l lock, at position) {
		if listed[l] && l.name != "" {
			at.Errorf("the lock %q is listed twice", l.name)
		}
		listed[l] = true
		if l.namespace != "" {
			at.Field("namespace").Check(unlessTagged(l.namespace, spec.ValidNamespace))
		}
	}
	for i, m := range s.AllMutexes() {
		at, kind := entry("mutexes", "mutex", i, len(s.Mutexes)), "mutex"
		if m.Database {
			kind = "database"
		}
		require(at, "a mutex", "name", m.Name)
		once(lock{kind, m.Namespace, m.Name, ""}, at)
	}
	for i, semaphore := range s.AllSemaphores() {
		at := entry("semaphores", "semaphore", i, len(s.Semaphores))
		checkExactlyOne(at, "a semaphore", "configMapKeyRef", "database")
		checkKeyRef(semaphore.ConfigMapKeyRef, at, "configMapKeyRef")
		if ref := semaphore.ConfigMapKeyRef; ref != nil {
			once(lock{"configMap", semaphore.Namespace, ref.Name, ref.Key}, at)
		} else if ref := semaphore.Database; ref != nil {
			require(at.Field("database"), "database", "key", ref.Key)
			once(lock{"database", semaphore.Namespace, ref.Key, ""}, at)
		}
	}
}

func checkLockCount(s *spec.Synchronization, at position) {
	at.Key().Check(limits.StepLocks.Check("the number of locks", len(s.AllMutexes())+len(s.AllSemaphores())))
}

func checkMemoize(m *spec.Memoize, at position) {
	if m == nil {
		return
	}
	require(at, "memoize", "key", m.Key)
	if m.Key != "" && !lang.HasTag(m.Key) && !stepForm.pattern.MatchString(m.Key) {
		at.Field("key").Errorf("%q is not a valid memoize key: %s", m.Key, stepForm.advice)
	}
	checkDuration(at, "maxAge", m.MaxAge, spec.ParseUnitDuration)
	if m.Cache == nil || m.Cache.ConfigMap == nil || m.Cache.ConfigMap.Name == "" {
		at.Field("cache").Field("configMap").Field("name").Errorf("memoize needs cache.configMap.name")
	}
}

var metricName = regexp.MustCompile(`^[a-zA-Z_][a-zA-Z0-9_]*$`)

func checkMetrics(m *spec.Metrics, at position) {
	if m == nil {
		return
	}
	for i, metric := range m.Prometheus {
		at := at.Field("prometheus").Index(i)
		if !metricName.MatchString(metric.Name) {
			at.Field("name").Errorf("%q is not a valid metric name: use letters, digits and '_', and start with no digit", metric.Name)
		}
		require(at, "a metric", "help", metric.Help)
		checkExactlyOne(at, "a metric", "gauge", "counter", "histogram")
	}
}
