build:
  parameters: {version: 1.10}
  artifacts: {bundle: a stand-in for the real bundle}
test:
  - {exitCode: 1, log: the device is busy}
  - result: "{{inputs.parameters.arch}} passed"
approve:
  parameters: {answer: yes}
deploy:
  log: "deployed {{inputs.parameters.version}}"
