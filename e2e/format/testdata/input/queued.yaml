# It waits for midway, under the namespace's parallelism.
metadata: {name: queued}
spec:
  priority: 3
  workflowTemplateRef: {name: library}
