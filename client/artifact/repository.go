package artifact

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/weirflow/weir/client/artifact/backend"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/limits"
	"github.com/weirflow/weir/structs/msg"
)

// A repository stores a folder that is not packed as one object for each file, under the artifact's key as a prefix.
// An object whose key ends in a slash stands for a folder.

// isPrefix reports whether an artifact is known to be such a folder. Any other key in a repository is tried as an object first.
func isPrefix(a *structs.Artifact) bool {
	address := a.Address()
	return address.Repository && (a.IsTree() || (strings.HasSuffix(address.Key, "/") && a.SHA256 == ""))
}

func prefixOf(address structs.StoreAddress) string { return strings.TrimSuffix(address.Key, "/") + "/" }

// objectURL names a key of the address's bucket in messages.
func objectURL(address structs.StoreAddress, key string) string {
	return address.Kind + "://" + address.Bucket + "/" + key
}

// listFolder visits the objects below the address's key. It bounds their number, and checks that the server keeps to the prefix.
func listFolder(ctx context.Context, b backend.Backend, address structs.StoreAddress, visit func(backend.Object) error) error {
	prefix := prefixOf(address)
	count := 0
	return b.List(ctx, prefix, func(object backend.Object) error {
		count++
		if err := limits.ArtifactEntries.Check("its number of objects", count); err != nil {
			return err
		}
		if !strings.HasPrefix(object.Key, prefix) {
			return fmt.Errorf("the store listed %.200q under %s", object.Key, objectURL(address, prefix))
		}
		return visit(object)
	})
}

// entryOf returns an object's name within the folder at address.
func entryOf(address structs.StoreAddress, object backend.Object) (name string, isFolder bool, err error) {
	name, err = cleanEntryName(strings.TrimLeft(strings.TrimPrefix(object.Key, prefixOf(address)), "/"))
	return name, strings.HasSuffix(object.Key, "/"), err
}

// downloadFolder copies the objects below the address's key into a tree. It unpacks none of them.
func downloadFolder(ctx context.Context, b backend.Backend, address structs.StoreAddress, t *tree) error {
	return listFolder(ctx, b, address, func(object backend.Object) error {
		name, isFolder, err := entryOf(address, object)
		if err != nil {
			return err
		}
		if isFolder {
			return t.addFolder(name, 0o755)
		}
		content, err := b.Get(ctx, object.Key)
		if errors.Is(err, backend.ErrAbsent) {
			return msg.Errorf(msg.CodeConflict, "%s went away while its folder was read", objectURL(address, object.Key))
		}
		if err != nil {
			return err
		}
		defer content.Close()
		return t.addFile(name, 0o644, object.Modified, content)
	})
}

// uploadFolder stores each file under a key of its own, and deletes them all again if it fails.
// It refuses a link, since leaving that out would lose it unnoticed.
func uploadFolder(ctx context.Context, b backend.Backend, address structs.StoreAddress, source *packer) error {
	var stored []string
	err := source.eachEntry(func(h *tar.Header) error {
		if h.Typeflag == tar.TypeDir {
			return nil
		}
		if h.Typeflag != tar.TypeReg {
			return linkError(h, "a folder in "+strings.ToUpper(address.Kind))
		}
		key := prefixOf(address) + strings.TrimPrefix(h.Name, source.top.Name+"/")
		err := b.Put(ctx, key, source.writeFile)
		if err == nil {
			stored = append(stored, key)
		}
		return err
	})
	if err == nil && len(stored) == 0 {
		// A folder with no files gets an object of its own, so that it is not taken for missing.
		return b.Put(ctx, prefixOf(address), func(io.Writer) error { return nil })
	}
	if err != nil {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), backend.UndoTimeout)
		defer cancel()
		for _, key := range stored {
			_ = b.Delete(ctx, key) // The first error says more.
		}
	}
	return err
}
