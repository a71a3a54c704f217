package docker

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
)

// defaultContext has no file. It stands for DOCKER_HOST, or else the usual socket.
const defaultContext = "default"

// configFolder returns the folder of the docker command's settings, or "" if there is none.
func configFolder(getenv func(string) string) string {
	if home := getenv("HOME"); home != "" {
		return cmp.Or(getenv("DOCKER_CONFIG"), filepath.Join(home, ".docker"))
	}
	return getenv("DOCKER_CONFIG")
}

// currentContext returns the name that `docker context use` has chosen, or "". Like that command, it passes over a broken file.
func currentContext(getenv func(string) string) string {
	var config struct{ CurrentContext string }
	text, _ := readConfig(getenv, "config.json")
	_ = json.Unmarshal(text, &config)
	return config.CurrentContext
}

// contextHost returns the address of a context's engine.
func contextHost(getenv func(string) string, name string) (string, error) {
	text, err := readConfig(getenv, fmt.Sprintf("contexts/meta/%x/meta.json", sha256.Sum256([]byte(name))))
	if err != nil {
		return "", err
	}
	var meta struct {
		Endpoints struct{ Docker struct{ Host string } }
	}
	err = json.Unmarshal(text, &meta)
	return meta.Endpoints.Docker.Host, err
}

func readConfig(getenv func(string) string, name string) ([]byte, error) {
	folder := configFolder(getenv)
	if folder == "" {
		return nil, errors.New("neither DOCKER_CONFIG nor HOME is set")
	}
	return os.ReadFile(filepath.Join(folder, name))
}
