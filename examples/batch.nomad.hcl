# A Nomad batch job, which runs as a workflow of the job's name.
#
#   weir agent -dev -driver raw_exec
#   weir job run examples/batch.nomad.hcl --log
job "thumbnails" {
  type = "batch"

  group "shard" {
    count = 3

    task "resize" {
      driver = "raw_exec"

      env {
        WIDTH = "320"
      }

      config {
        command = "/bin/sh"
        args    = ["-c", "echo shard $NOMAD_ALLOC_INDEX resized to $WIDTH pixels"]
      }
    }
  }
}
