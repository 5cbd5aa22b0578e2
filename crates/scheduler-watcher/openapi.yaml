openapi: 3.1.0
info:
  title: Hubside scheduler-watcher
  version: v1
  description: The KubeFleet placements that need a scheduling cycle, as a queue and as a stream.
  license: {name: Apache-2.0, identifier: Apache-2.0}
security: [{}, {kubernetesToken: []}]

paths:
  /v1/changes:
    get:
      operationId: streamChanges
      summary: Follow the updates of clusters that have a reason. Every replica serves this.
      responses:
        "200":
          description: >-
            Server-sent events, each one `data:` line that holds a Change. A reader that falls behind
            gets an event named `lagged` that holds an Error, and the stream ends.
          content: {text/event-stream: {schema: {$ref: "#/components/schemas/Change"}}}
        "429": {$ref: "#/components/responses/TooMany"}
        "503": {$ref: "#/components/responses/Unavailable"}
        default: {$ref: "#/components/responses/Refused"}
  /v1/claims:
    post:
      operationId: claim
      summary: Take the placements that have waited longest.
      requestBody:
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                max: {type: integer, minimum: 1, maximum: 1000, default: 1}
                ttl: {$ref: "#/components/schemas/Ttl"}
                wait:
                  description: How long to wait if none is due. Seconds, or a Go duration such as `20s`.
                  type: [number, string]
                  minimum: 0
                  maximum: 60
                  default: 0
      responses:
        "200":
          description: The claims, which are none if `wait` ran out.
          content:
            application/json:
              schema:
                type: object
                required: [claims]
                properties:
                  claims: {type: array, items: {$ref: "#/components/schemas/Claim"}}
        "400": {$ref: "#/components/responses/BadRequest"}
        "429": {$ref: "#/components/responses/TooMany"}
        "503": {$ref: "#/components/responses/Unavailable"}
        default: {$ref: "#/components/responses/Refused"}
  /v1/claims/{id}/done:
    post:
      operationId: done
      summary: End a claim and forget the placement's failures.
      parameters: [{$ref: "#/components/parameters/Id"}]
      requestBody:
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                again: {type: boolean, default: false, description: Queue the placement anew.}
      responses: &answers
        "204": {description: The claim was live.}
        "400": {$ref: "#/components/responses/BadRequest"}
        "410":
          description: The claim expired, was answered before, or is another leader's. Stop working on it.
          content: &error {application/json: {schema: {$ref: "#/components/schemas/Error"}}}
        "503": {$ref: "#/components/responses/Unavailable"}
        default: {$ref: "#/components/responses/Refused"}
  /v1/claims/{id}/retry:
    post:
      operationId: retry
      summary: End a claim as failed. The placement is due again after a backoff.
      parameters: [{$ref: "#/components/parameters/Id"}]
      responses: *answers
  /v1/claims/{id}/extend:
    post:
      operationId: extend
      summary: Make a claim last for `ttl` from now.
      parameters: [{$ref: "#/components/parameters/Id"}]
      requestBody:
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                ttl: {$ref: "#/components/schemas/Ttl"}
      responses: *answers
  /v1/queue:
    get:
      operationId: showQueue
      summary: Show what is waiting, claimed and backing off, oldest first.
      responses:
        "200":
          description: The queue.
          content:
            application/json:
              schema:
                type: object
                required: [waiting, claimed, backingOff]
                properties:
                  waiting: &entries {type: array, items: {$ref: "#/components/schemas/Entry"}}
                  claimed: *entries
                  backingOff: *entries
        "503": {$ref: "#/components/responses/Unavailable"}
        default: {$ref: "#/components/responses/Refused"}
    post:
      operationId: addToQueue
      summary: Make placements due.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [placements]
              properties:
                placements: {type: array, maxItems: 1000, items: &placement {$ref: "#/components/schemas/Placement"}}
      responses:
        "200":
          description: The placements that exist were added. An unknown one is queued if it appears later.
          content:
            application/json:
              schema:
                type: object
                required: [added, unknown]
                properties:
                  added: {type: array, items: *placement}
                  unknown: {type: array, items: *placement}
        "400": {$ref: "#/components/responses/BadRequest"}
        "503": {$ref: "#/components/responses/Unavailable"}
        default: {$ref: "#/components/responses/Refused"}

components:
  securitySchemes:
    kubernetesToken: {type: http, scheme: bearer, description: A token of the hub. Needed with `--api-auth`.}
  parameters:
    Id: {name: id, in: path, required: true, schema: {type: string}}
  responses:
    BadRequest: {description: The request is malformed or past a limit., content: *error}
    TooMany:
      description: Too many streams are open, or too many requests are waiting.
      headers: &retryAfter {Retry-After: {schema: {type: integer}}}
      content: *error
    Unavailable:
      description: This replica is starting or stopping. For the queue it may be a standby, which closes the connection.
      headers: *retryAfter
      content: *error
    Refused: {description: "401, 403 or 429 from `--api-auth`; 408 or 413 for a slow or large body.", content: *error}
  schemas:
    Placement:
      type: string
      description: "`name` for a ClusterResourcePlacement, `namespace/name` for a ResourcePlacement."
    Ttl:
      description: How long a claim lasts. Seconds, or a Go duration such as `1m30s`.
      type: [number, string]
      minimum: 0.1
      maximum: 3600
      default: 30
    Reason:
      type: string
      enum: [leaving, labels, taints, properties, namespaces, capacity, allocatable, available, eligible, unreadable]
    Change:
      type: object
      required: [cluster, reasons, placements]
      properties:
        cluster: {type: string}
        reasons: &reasons {type: array, items: {$ref: "#/components/schemas/Reason"}}
        placements: {type: array, items: *placement}
    Claim:
      type: object
      required: [id, placement, attempt, triggers, clusters, moreClusters, resourceVersion]
      properties:
        id: {type: string, description: Never repeats.}
        placement: *placement
        attempt: {type: integer, description: "1, plus the retries and expiries since the last `done`."}
        triggers:
          type: array
          items: {type: string, enum: [cluster, newLeader, placement, requested, again]}
        clusters:
          description: The first clusters that woke the placement.
          type: array
          maxItems: 8
          items:
            type: object
            required: [name, reasons]
            properties:
              name: {type: string}
              reasons: *reasons
        moreClusters: {type: boolean, description: Whether others woke it too.}
        resourceVersion: {type: string, description: "Read MemberClusters at least as fresh as this. If it is empty, read the latest."}
    Entry:
      type: object
      required: [placement, attempt, ageSeconds]
      properties:
        placement: *placement
        attempt: {type: integer}
        ageSeconds: {type: number, description: How long it has been in this state.}
        remainingSeconds: {type: number, description: How long the claim or the backoff still lasts.}
    Error:
      type: object
      required: [message]
      properties:
        message: {type: string}
        leader: {type: string, description: "From a standby: the holder of the Lease, if there is one."}
