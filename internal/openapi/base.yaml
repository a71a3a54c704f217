# The parts of docs/openapi.json that do not follow from the routes. The generator adds the tags, the paths and the schemas.
openapi: 3.0.3
info:
  title: Weir
  version: "1"
  description: |-
    Weir runs Argo Workflows YAML with no Kubernetes. Any agent serves every route, and passes on to the leader what needs it.

    Most reads are blocking queries: given the `X-Weir-Index` of an answer as `index`, they wait for a newer one.
    Every GET also answers HEAD, and a wrong method gets 405. Later versions may add fields to replies, and error codes.
    The manual's page http-api.md explains the rest. Argo Server's routes under /api/v1 are not described here.
servers: [{url: "http://127.0.0.1:2746", description: An agent on this machine}]
# The empty requirement is for a cluster without tokens.
security: [{token: []}, {}]
paths: {}

components:
  securitySchemes:
    token: {type: http, scheme: bearer, description: A token's secret. It is needed once the cluster uses tokens.}

  parameters:
    namespace:
      {name: namespace, in: query, schema: {type: string, default: default}, description: "In a list, `*` means all that the token may read."}
    Idempotency-Key:
      {name: Idempotency-Key, in: header, schema: {type: string, maxLength: 256},
       description: "For a day, a repeat under this key gets the first outcome and changes nothing."}
    limit:
      {name: limit, in: query, schema: {type: integer, minimum: 0, maximum: 10000}, description: "The most items of the page. Absent or 0, it is 1,000."}
    after:
      {name: after, in: query, schema: {type: string}, description: "The `X-Weir-Next` of the page before."}
    index:
      {name: index, in: query, schema: {type: integer, format: int64, minimum: 0},
       description: "The `X-Weir-Index` of an earlier answer. The request waits until the answer's index is above it. A reply does not prove a change."}
    wait:
      {name: wait, in: query, schema: {type: string, default: 5m}, description: "How long to wait for that, such as `30s`; at most 10 minutes."}
    stale:
      {name: stale, in: query, schema: {type: boolean, default: false}, description: "Lets any server answer from what it has, even without a leader."}

  headers:
    X-Weir-Index: &index {schema: {type: integer, format: int64, minimum: 1}, description: "The version of the answer. Without `stale` it never falls."}
    X-Weir-KnownLeader: &leader {schema: {type: boolean}, description: Whether the server knows a leader.}
    X-Weir-LastContact: &contact {schema: {type: integer, minimum: 0}, description: Milliseconds since the server heard from the leader; 0 on the leader.}
    X-Weir-Next: {schema: {type: string}, description: The cursor of the next page. The last page has none.}
    X-Nomad-Index: *index
    X-Nomad-KnownLeader: *leader
    X-Nomad-LastContact: *contact
    Retry-After: {schema: {type: integer, minimum: 0}, description: Seconds to wait before the next try.}
    WWW-Authenticate: {schema: {type: string}, description: "`Bearer`."}

  # Each refusal is named for its status, and describes the error codes that have that status.
  responses:
    BadRequest:
      description: "`invalid`: A bad file, body or parameter."
      content: &error {application/json: {schema: {$ref: "#/components/schemas/Error"}}}
    Unauthorized:
      description: "`unauthorized`: The token is missing, unknown or expired."
      content: *error
      headers: {WWW-Authenticate: {$ref: "#/components/headers/WWW-Authenticate"}}
    Forbidden:
      description: "`forbidden`: The token lacks a right, or the request comes from a web page, or from another user while the cluster has no tokens."
      content: *error
    NotFound:
      description: "`not_found`: There is no such object. A blocking query still gives an index, with which one can wait for it."
      content: *error
      headers:
        X-Weir-Index: {$ref: "#/components/headers/X-Weir-Index"}
        X-Weir-KnownLeader: {$ref: "#/components/headers/X-Weir-KnownLeader"}
        X-Weir-LastContact: {$ref: "#/components/headers/X-Weir-LastContact"}
    Conflict:
      description: "`already_exists`: The name is taken. `conflict`: The object's state does not allow this, or the idempotency key was used for another request."
      content: *error
    RequestEntityTooLarge:
      description: "`too_large`: The message names the limit."
      content: *error
    TooManyRequests:
      description: "`overloaded`: The agent or the cluster is at a limit, which the message names. Nothing was done."
      content: *error
      headers: {Retry-After: {$ref: "#/components/headers/Retry-After"}}
    InternalServerError:
      description: "`internal`: A fault of Weir's."
      content: *error
    ServiceUnavailable:
      description: "`unavailable`: No leader serves, or the agent is not ready or is shutting down. Nothing was done."
      content: *error
    GatewayTimeout:
      description: "`outcome_unknown`: The write may have been committed. Repeat it with the same idempotency key."
      content: *error

  # The generator replaces this by the schema of api.Error.
  schemas: {Error: {}}
