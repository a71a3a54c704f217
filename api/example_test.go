package api_test

import (
	"context"
	"fmt"
	"log"

	"github.com/weirflow/weir/api"
)

const hello = `
metadata: {generateName: hello-}
spec:
  entrypoint: main
  templates:
    - name: main
      container: {command: [echo, "hello, world"]}
`

// This submits a workflow and prints its output as it comes.
func Example() {
	ctx := context.Background()
	client, err := api.New(api.ConfigFromEnv())
	if err != nil {
		log.Fatal(err)
	}
	workflow, err := client.Submit(ctx, []byte(hello), api.SubmitOptions{})
	if err != nil {
		log.Fatal(err)
	}
	for line, err := range client.Logs(ctx, workflow.Metadata.Name, api.LogOptions{Follow: true}) {
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(line.Text)
	}
	// Output: hello, world
}

// This waits for a workflow's outcome. Without its nodes and its spec, each read costs the same at any size.
func ExampleWatch() {
	ctx := context.Background()
	client, err := api.New(api.ConfigFromEnv())
	if err != nil {
		log.Fatal(err)
	}
	submitted, err := client.Submit(ctx, []byte(hello), api.SubmitOptions{})
	if err != nil {
		log.Fatal(err)
	}
	read := func(ctx context.Context, q api.Query) (*api.Workflow, api.Meta, error) {
		return client.Workflow(ctx, submitted.Metadata.Name, api.WorkflowOptions{Query: q, OmitNodes: true, OmitSpec: true})
	}
	for update, err := range api.Watch(ctx, read, api.WatchOptions{}) {
		if err != nil {
			log.Fatal(err)
		}
		if !update.Found {
			log.Fatal("the workflow was deleted, or has moved to the archive")
		}
		if status := update.Value.Status; status.Phase.Finished() {
			fmt.Println(status.Phase, status.Progress)
			break
		}
	}
	// Output: Succeeded 1/1
}

// An object can be watched before it exists.
func ExampleWatch_absent() {
	ctx := context.Background()
	client, err := api.New(api.ConfigFromEnv())
	if err != nil {
		log.Fatal(err)
	}
	read := func(ctx context.Context, q api.Query) (*api.ConfigMap, api.Meta, error) {
		return client.ConfigMap(ctx, "settings", q)
	}
	for update, err := range api.Watch(ctx, read, api.WatchOptions{}) {
		if err != nil {
			log.Fatal(err)
		}
		if update.Found {
			fmt.Println("the mode is", update.Value.Data["mode"])
			break
		}
		fmt.Println("no settings yet")
		file := "{kind: ConfigMap, metadata: {name: settings}, data: {mode: fast}}"
		if _, err := client.Apply(ctx, []byte(file), api.ApplyOptions{}); err != nil {
			log.Fatal(err)
		}
	}
	// Output:
	// no settings yet
	// the mode is fast
}

func ExampleAll() {
	ctx := context.Background()
	client, err := api.New(api.ConfigFromEnv())
	if err != nil {
		log.Fatal(err)
	}
	client = client.InNamespace("reports")
	for _, name := range []string{"gpus", "licences", "uploads"} {
		if _, err := client.SetLock(ctx, name, 2, api.WriteOptions{}); err != nil {
			log.Fatal(err)
		}
	}
	list := func(page api.Page) ([]api.Lock, api.Meta, error) {
		page.Limit = 2
		return client.Locks(ctx, api.ListOptions{Page: page})
	}
	for lock, err := range api.All(list) {
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(lock.Name)
	}
	// Output:
	// reports/Database/gpus
	// reports/Database/licences
	// reports/Database/uploads
}

func ExampleCodeOf() {
	client, err := api.New(api.ConfigFromEnv())
	if err != nil {
		log.Fatal(err)
	}
	_, err = client.Stop(context.Background(), "nightly", api.StopOptions{})
	switch api.CodeOf(err) {
	case api.CodeNotFound:
		fmt.Println("there is no such workflow")
	case api.CodeConflict:
		fmt.Println("it has finished already")
	}
	// Output: there is no such workflow
}
