package validate

import (
	"path"
	"slices"
	"strings"

	"github.com/weirflow/weir/spec"
)

var locations = []string{"raw", "http", "git", "s3", "gcs", "azure", "oss", "hdfs", "artifactory", "plugin"}

// artifacts checks what all artifacts have in common, and hands each to more.
func artifacts(list []spec.Artifact, owner place, more func(spec.Artifact, place)) {
	if len(list) == 0 {
		return
	}
	unique := newNames("artifact", parameterForm)
	for i, a := range list {
		at := owner.Field("artifacts").Index(i)
		unique.add(a.Name, at)
		globalName(a.GlobalName, at)
		atMostOne(at, "the artifact", locations...)
		atMostOne(at.Field("archive"), "archive", "tar", "zip", "none")
		artifactGC(a.ArtifactGC, at.Field("artifactGC"))
		mode(at, "mode", a.Mode)
		if a.HTTP != nil && !a.Optional {
			require(at.Field("http"), "an http artifact", "url", a.HTTP.URL)
		}
		if a.Git != nil && !a.Optional {
			require(at.Field("git"), "a git artifact", "repo", a.Git.Repo)
		}
		for _, field := range []string{"path", "subPath"} {
			if slices.Contains(strings.Split(at.Field(field).Text(), "/"), "..") {
				at.Field(field).Errorf("the %s of an artifact may not hold \"..\"", field)
			}
		}
		more(a, at)
	}
}

func artifactGC(gc *spec.ArtifactGC, at place) {
	if gc != nil {
		oneOf(at.Field("strategy"), "artifactGC.strategy", gc.Strategy, "OnWorkflowCompletion", "OnWorkflowDeletion", "Never")
	}
}

// artifactPath checks that an input or output has a path exactly if its template has files.
func artifactPath(a spec.Artifact, at place, body spec.Body) {
	switch {
	case a.Path == "" && body.IsPod() && body != spec.BodyData:
		at.Field("path").Errorf("the artifact %q of a %s template needs a path", a.Name, body)
	case a.Path != "" && (body.IsGroup() || body == spec.BodySuspend):
		at.Field("path").Key().Errorf("the artifact %q of a %s template cannot have a path", a.Name, body)
	}
}

// distinctPaths checks that no two of a container's mounts and input artifacts are at one path.
func distinctPaths(t *template, mounts []spec.VolumeMount, container place) {
	taken := map[string]int{}
	claim := func(where string, at place) {
		if where == "" {
			return
		}
		if line, ok := taken[path.Clean(where)]; ok {
			at.Errorf("the path %s is already used on line %d", where, line)
		}
		taken[path.Clean(where)] = at.Line()
	}
	for i, m := range mounts {
		claim(m.MountPath, container.Field("volumeMounts").Index(i).Field("mountPath"))
	}
	for i, a := range t.Inputs.Artifacts {
		claim(a.Path, t.at.Field("inputs").Field("artifacts").Index(i).Field("path"))
	}
}
