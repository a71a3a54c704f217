//go:build !linux

package machine

import "errors"

// OwnMounts does nothing outside Linux.
func OwnMounts() {}

// Disk exists only on Linux.
type Disk struct{}

func NewDisk(string, int64) (*Disk, error) {
	return nil, errors.New("only Linux has ext4 on loop devices")
}

func (*Disk) Cut(bool) error  { return errors.ErrUnsupported }
func (*Disk) Sync() error     { return errors.ErrUnsupported }
func (*Disk) Fill() error     { return errors.ErrUnsupported }
func (*Disk) MakeRoom() error { return errors.ErrUnsupported }
func (*Disk) Erase() error    { return errors.ErrUnsupported }
func (*Disk) Close() error    { return errors.ErrUnsupported }
