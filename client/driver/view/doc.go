// Package view gives a task a mount namespace of its own, with its volumes, inputs and mounted files. The exec and oci drivers share it. It needs Linux.
//
// A thread that ends with the launch calls Unshare, builds the driver's root, attaches the Mounts, and starts the task.
// The View then keeps the mounts alive, so that the outputs can be read.
package view
