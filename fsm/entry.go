package fsm

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"

	"github.com/hashicorp/go-msgpack/v2/codec"

	"github.com/weirflow/weir/internal/encryption"
	"github.com/weirflow/weir/internal/msgpack"
	"github.com/weirflow/weir/structs"
)

// An entry is the format version in one byte, then a planHead and the plan's rows in msgpack, and then a CRC-32C of all that.
// The leader computes the checksum and every replica checks it. With a key, the msgpack is encrypted.

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// planHead is a plan without its rows.
type planHead struct {
	_struct struct{} `codec:",omitempty"` //nolint:unused // read by the codec

	Follows structs.Index
	// Tables holds the table of each row that follows.
	Tables   []byte
	Deletes  []structs.RowKey
	Bumps    []structs.Scope
	Drops    []structs.Scope
	Restores bool
}

// EncodePlan returns the Raft entry for a plan. Without a key, equal plans give equal bytes.
func EncodePlan(plan *structs.Plan, keys encryption.Keyring) ([]byte, error) {
	head := planHead{
		Follows: plan.Follows, Tables: make([]byte, len(plan.Puts)),
		Deletes: plan.Deletes, Bumps: plan.Bumps, Drops: plan.Drops, Restores: plan.Restores,
	}
	for i, row := range plan.Puts {
		head.Tables[i] = byte(row.Table())
	}
	const typicalRowBytes = 256
	body := make([]byte, 0, typicalRowBytes*(1+len(plan.Puts)))
	encoder := codec.NewEncoderBytes(&body, msgpack.Strict)
	if err := encoder.Encode(&head); err != nil {
		return nil, fmt.Errorf("encoding a plan: %w", err)
	}
	for _, row := range plan.Puts {
		if err := encoder.Encode(row); err != nil {
			return nil, fmt.Errorf("encoding a row of the table %s: %w", row.Table(), err)
		}
	}
	if len(keys) == 0 {
		return addEnvelope(FormatVersion, body), nil
	}
	var encrypted bytes.Buffer
	out, err := keys.Encrypt(&encrypted)
	if err != nil {
		return nil, err
	}
	_, err = out.Write(body)
	err = errors.Join(err, out.Close())
	return addEnvelope(FormatVersion, encrypted.Bytes()), err
}

func decrypt(body []byte, keys encryption.Keyring) ([]byte, error) {
	in, err := keys.Decrypt(bytes.NewReader(body))
	if err == nil {
		body, err = io.ReadAll(in)
	}
	return body, asDamage(err)
}

// addEnvelope puts the version before a body and the checksum after it.
func addEnvelope(version byte, body []byte) []byte {
	entry := append(append(make([]byte, 0, 1+len(body)+crc32.Size), version), body...)
	return binary.BigEndian.AppendUint32(entry, crc32.Checksum(entry, castagnoli))
}

func openEnvelope(entry []byte) (body []byte, err error) {
	end := len(entry) - crc32.Size
	if end < 1 {
		return nil, corrupt("it has only %d bytes", len(entry))
	}
	if err := checkVersion(int(entry[0])); err != nil {
		return nil, err
	}
	if crc32.Checksum(entry[:end], castagnoli) != binary.BigEndian.Uint32(entry[end:]) {
		return nil, corrupt("its checksum does not match")
	}
	return entry[1:end], nil
}

// DecodePlan reads a Raft entry whole, or not at all.
func DecodePlan(entry []byte, keys encryption.Keyring) (*structs.Plan, error) {
	body, err := openEnvelope(entry)
	if bytes.HasPrefix(body, []byte{encryption.Marker}) {
		body, err = decrypt(body, keys)
	}
	if err != nil {
		return nil, err
	}
	decoder := codec.NewDecoderBytes(body, msgpack.Strict)
	var head planHead
	if err := decoder.Decode(&head); err != nil {
		return nil, fmt.Errorf("its plan does not fit this version of Weir: %w", err)
	}
	for _, key := range head.Deletes {
		if err := checkTable(key.Table); err != nil {
			return nil, err
		}
	}
	plan := &structs.Plan{
		Follows: head.Follows, Puts: make([]structs.Row, len(head.Tables)),
		Deletes: head.Deletes, Bumps: head.Bumps, Drops: head.Drops, Restores: head.Restores,
	}
	for i, table := range head.Tables {
		if plan.Puts[i], err = decodeRow(decoder, structs.Table(table)); err != nil {
			return nil, err
		}
	}
	if err := checkFullyRead(decoder, body); err != nil {
		return nil, err
	}
	return plan, nil
}
