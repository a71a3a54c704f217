package argo

import (
	"net/http"
	"strings"

	"github.com/weirflow/weir/agent/wire"
	"github.com/weirflow/weir/structs/msg"
)

// codeNotImplemented is for what Argo has and Weir lacks.
const codeNotImplemented msg.Code = "not_implemented"

// grpcCodes are the numbers that the argo CLI goes by.
var grpcCodes = map[msg.Code]int{
	msg.CodeInvalid: 3, msg.CodeConflict: 3, msg.CodeTooLarge: 3, msg.CodeOutcomeUnknown: 4, msg.CodeNotFound: 5,
	msg.CodeAlreadyExists: 6, msg.CodeForbidden: 7, msg.CodeOverloaded: 8, codeNotImplemented: 12,
	msg.CodeInternal: 13, msg.CodeUnavailable: 14, msg.CodeUnauthorized: 16,
}

type errorBody struct {
	Code    int    `json:"code"`
	Message string `json:"message"`
}

func refuse(x *wire.Exchange, err *msg.Error) {
	status := wire.StatusOf(err.Code)
	switch err.Code {
	case msg.CodeConflict:
		status = http.StatusBadRequest
	case codeNotImplemented:
		status = http.StatusNotImplemented
	}
	body := errorBody{grpcCodes[err.Code], strings.ReplaceAll(err.Message, "WEIR_TOKEN", `ARGO_TOKEN="Bearer TOKEN"`)}
	if len(err.Faults) > 0 {
		body.Message = joinFaults(err.Faults)
	}
	_ = x.Send(status, body) // An error always encodes.
}

// joinFaults leaves out the places, which are in JSON that the user never saw.
func joinFaults(faults []msg.Fault) string {
	messages := make([]string, len(faults))
	for i, fault := range faults {
		messages[i] = fault.Message
	}
	return strings.Join(messages, "; ")
}

func notImplemented(format string, args ...any) error {
	return msg.Errorf(codeNotImplemented, format, args...)
}

// lacking says why, by a part of their path, routes of Argo's are not served.
var lacking = [][2]string{
	{"/sensors", "Weir has no sensors: they belong to Argo Events"},
	{"/event-sources", "Weir has no event sources: they belong to Argo Events"},
	{"/api/v1/events/", "Weir has no WorkflowEventBindings; have the sender POST to /api/v1/workflows/NAMESPACE/submit"},
	{"/api/v1/workflow-event-bindings/", "Weir has no WorkflowEventBindings"},
	{"/upload-artifacts/", "Weir takes no uploads; give the workflow the artifact's place in S3, or its URL"},
	{"/artifact-files/", "Weir serves an artifact only whole, and not the files within it"},
	{"/oauth2/", "Weir has no single sign-on; use a token"},
}

func unknown(c *call) error {
	for _, lack := range lacking {
		if strings.Contains(c.Request.URL.Path, lack[0]) {
			return notImplemented("%s", lack[1])
		}
	}
	return notImplemented("Weir does not serve %.20s %.200s; docs/start/coming-from-argo.md lists the routes", c.Request.Method, c.Request.URL.Path)
}

// noWorkflow has the wording of Kubernetes, which scripts look for.
func noWorkflow(name string) error {
	return msg.Errorf(msg.CodeNotFound, "workflows.argoproj.io %.300q not found", name)
}
