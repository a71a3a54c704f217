// Package skew shifts the time of day of the program that imports it, by the seconds in the file that TEST_CLOCK_FILE names.
// Only the tests' binary does, so the released one has no such hook.
//
// Go's runtime reads every clock through one pointer to the kernel's clock_gettime, and this package points that at a wrapper.
// So every library sees the same time. Changing package time would do that too, but everything would have to be compiled again.
package skew
