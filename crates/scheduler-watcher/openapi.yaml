openapi: 3.1.0
info:
  title: Hubside scheduler-watcher
  version: v1
  description: |
    The KubeFleet placements that need a scheduling cycle, as a queue and as a stream.

    - The queue holds each placement at most once, so it stays bounded without a consumer. A placement that is woken
      while claimed is handed out again afterwards. A deleted one leaves the queue.
    - Under one leader, a placement is never in two live claims. Across leaders it is handed out at least once, and a
      consumer of the old leader may still be busy with it.
    - An expired claim goes back on the queue.
    - A backoff starts at 5 ms and doubles up to 1,000 s. Past a burst of 100, retries come back at 10 a second in
      all. A wake-up cuts a backoff short.
    - The queue lives in the leader's memory, and a crash loses nothing. A new leader queues every placement but a
      fully scheduled PickN or PickFixed whose clusters all exist. Those placements are also queued when the scheduler
      gives a new verdict, since the watcher's view may have been behind. A new placement is not queued before that.
    - With `--leaving gone`, a placement that is bound to a leaving cluster is held, whatever made it due, until
      that cluster's agent detaches or the cluster is gone, and for at most 16 minutes. After `--leave-hold` it is
      handed out if a cycle would bind another cluster.
    - A standby answers 503 and closes the connection, so a client behind a Service reaches the leader on a later try.
    - With `--api-auth`, each answer to a single claim costs the hub an access review, as it has its own path.
      `/v1/claims/answers` avoids that.
    - A scheduler still needs KubeFleet's watchers of policy snapshots, of placements being deleted and of bindings
      being deleted. They can share this queue through `POST /v1/queue`.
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
            Server-sent events in the order of the watch, each one `data:` line that holds a Change, even if it
            wakes nobody. The first list makes none. A quiet stream gets a comment every 15 s. A reader that
            falls 4,096 events behind gets an event named `lagged` that holds an Error, and the stream ends.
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
                required: [claims, leaving, watchResourceVersion]
                properties:
                  claims: {type: array, items: {$ref: "#/components/schemas/Claim"}}
                  leaving: {$ref: "#/components/schemas/Leaving"}
                  watchResourceVersion: {$ref: "#/components/schemas/WatchResourceVersion"}
        "400": {$ref: "#/components/responses/BadRequest"}
        "429": {$ref: "#/components/responses/TooMany"}
        "503": {$ref: "#/components/responses/Unavailable"}
        default: {$ref: "#/components/responses/Refused"}
  /v1/claims/answers:
    post:
      operationId: answerMany
      summary: Answer many claims at once. With none, it only shows the mode and how far the watch has come.
      requestBody:
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                done: &ids {type: array, maxItems: 1000, items: {type: string}}
                retry: *ids
      responses:
        "200":
          description: Every claim that is not listed in `gone` was live, and is answered.
          content:
            application/json:
              schema:
                type: object
                required: [gone, leaving, watchResourceVersion]
                properties:
                  gone:
                    description: The ids that had expired, were answered before, or are another leader's.
                    type: array
                    items: {type: string}
                  leaving: {$ref: "#/components/schemas/Leaving"}
                  watchResourceVersion: {$ref: "#/components/schemas/WatchResourceVersion"}
        "400": {$ref: "#/components/responses/BadRequest"}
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
      summary: Show what is waiting, claimed, backing off and held, oldest first.
      responses:
        "200":
          description: The queue.
          content:
            application/json:
              schema:
                type: object
                required: [waiting, claimed, backingOff, held]
                properties:
                  waiting: &entries {type: array, items: {$ref: "#/components/schemas/Entry"}}
                  claimed: *entries
                  backingOff: *entries
                  held: *entries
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
          description: The placements that exist were added.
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
      description: 64 streams are open already, or 256 requests are waiting for a claim.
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
    Leaving:
      description: >-
        The value of `--leaving`. With `start`, a scheduler that acts on the claims unbinds a leaving
        cluster at once, which deletes its workloads unless the chart's admission policy keeps them.
      type: string
      enum: [start, gone]
    WatchResourceVersion:
      description: >-
        The highest version of a MemberCluster that the watcher has seen, its first list included; `0` if
        none. If the consumer's own cache stays ahead of it, the watch is behind and wake-ups are late.
      type: string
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
          items: {type: string, enum: [cluster, newLeader, placement, bindings, requested, again]}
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
        resourceVersion: {type: string, description: "Read MemberClusters at least as fresh as this, or the wake-up is wasted. If it is empty, as after a start or a new list, read the latest."}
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
