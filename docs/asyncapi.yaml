asyncapi: 3.0.0
info:
  title: zonewatch events
  version: "1"
  description: >-
    NodeHealth events as CloudEvents 1.0 in structured JSON. Delivery is at least once and in
    order per subject. Ignore an event unless its data.sequence is above the last of its subject.
  license:
    name: Apache-2.0
defaultContentType: application/cloudevents+json
servers:
  kafka:
    host: kafka:9092
    protocol: kafka
    description: The brokers in sinks.kafka.bootstrap.
  receiver:
    host: receiver.example
    protocol: https
    description: Your own server, named in sinks.webhooks or in a WebhookSink.
channels:
  partitionEvents:
    address: zonewatch.partition-events
    description: Events of zones, links, the cluster and workloads.
    servers: [{$ref: "#/servers/kafka"}]
    messages:
      record: {$ref: "#/components/messages/record"}
    bindings:
      kafka:
        topicConfiguration:
          cleanup.policy: [delete]
  nodeHealth:
    address: zonewatch.node-health
    description: Events of nodes. Compacted, so it promises only each node's latest state.
    servers: [{$ref: "#/servers/kafka"}]
    messages:
      record: {$ref: "#/components/messages/record"}
    bindings:
      kafka:
        topicConfiguration:
          cleanup.policy: [compact]
  webhook:
    address: null
    description: One POST an event, to the URL that you registered. Answer with any 2xx.
    servers: [{$ref: "#/servers/receiver"}]
    messages:
      request: {$ref: "#/components/messages/request"}
operations:
  publishPartitionEvent:
    action: send
    channel: {$ref: "#/channels/partitionEvents"}
  publishNodeHealth:
    action: send
    channel: {$ref: "#/channels/nodeHealth"}
  postEvent:
    action: send
    channel: {$ref: "#/channels/webhook"}
    bindings:
      http:
        method: POST
components:
  messages:
    record:
      title: A NodeHealth event in Kafka
      payload: {$ref: "../sinks/node-health.schema.json"}
      headers:
        type: object
        required: [content-type]
        additionalProperties: false
        properties:
          content-type: {const: application/cloudevents+json}
          traceparent: {$ref: "#/components/schemas/traceparent"}
      bindings:
        kafka:
          key:
            description: <cluster>/<scope>/<name>
            type: string
            pattern: "^[^/]+/(node|zone|link|cluster|workload)/.+$"
    request:
      title: A NodeHealth event as a Standard Webhook
      payload: {$ref: "../sinks/node-health.schema.json"}
      headers:
        type: object
        required: [content-type, webhook-id, webhook-timestamp]
        properties:
          content-type: {const: application/cloudevents+json}
          webhook-id:
            description: The event's id.
            type: string
          webhook-timestamp:
            description: When this attempt was made, in Unix seconds.
            type: string
            pattern: "^[0-9]+$"
          webhook-signature:
            description: One signature for each signing secret, with spaces between them.
            type: string
            pattern: "^v1,"
          traceparent: {$ref: "#/components/schemas/traceparent"}
  schemas:
    traceparent:
      description: The W3C trace context of the transition, where tracing is on.
      type: string
      pattern: "^00-[0-9a-f]{32}-[0-9a-f]{16}-[0-9a-f]{2}$"
