package docker

import (
	"context"
	"fmt"

	"github.com/distribution/reference"
	"github.com/moby/moby/api/pkg/authconfig"
	"github.com/moby/moby/api/types/jsonstream"
	"github.com/moby/moby/client"

	"github.com/weirflow/weir/client/image/pulls"
)

// pull gets an image, or waits for the task that is already getting it. It tries the logins in turn, or none if there are none.
func (d *dockerDriver) pull(ctx context.Context, name reference.Named, logins []pulls.Login, reportWait func(string)) error {
	headers, err := loginHeaders(logins)
	if err != nil {
		return err
	}
	return d.pulls.Do(ctx, name, logins, reportWait, func(ctx context.Context, p *pulls.Progress) (err error) {
		for _, header := range headers {
			err = fetch(ctx, d.api, name.String(), header, p)
			if err == nil {
				break
			}
		}
		return err
	})
}

// loginHeaders returns the logins as the engine takes them. If there are none, it returns one that is anonymous.
func loginHeaders(logins []pulls.Login) (headers []string, _ error) {
	if len(logins) == 0 {
		return []string{""}, nil
	}
	for _, login := range logins {
		header, err := authconfig.Encode(login)
		if err != nil {
			return nil, err
		}
		headers = append(headers, header)
	}
	return headers, nil
}

// fetch asks the engine to pull the image with one login, and follows its progress.
func fetch(ctx context.Context, api *client.Client, name, login string, p *pulls.Progress) error {
	answer, err := api.ImagePull(ctx, name, client.ImagePullOptions{RegistryAuth: login})
	if err != nil {
		return err
	}
	defer answer.Close()
	p.Done.Store(0)
	p.Total.Store(0)
	layers := map[string]jsonstream.Progress{}
	for message, err := range answer.JSONMessages(ctx) {
		if err != nil {
			return fmt.Errorf("the engine broke off: %w", err)
		}
		if message.Error != nil {
			return message.Error
		}
		before := layers[message.ID]
		after := before
		if message.Status == "Downloading" && message.Progress != nil {
			after = *message.Progress
		} else if message.Status == "Download complete" {
			after.Current = after.Total
		}
		layers[message.ID] = after
		p.Done.Add(after.Current - before.Current)
		p.Total.Add(after.Total - before.Total)
	}
	return nil
}
