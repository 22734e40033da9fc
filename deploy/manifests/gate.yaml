# Generated from deploy/chart by `make manifests`. See docs/install.md.
apiVersion: v1
kind: Namespace
metadata:
  name: zonewatch
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: zonewatch
  labels:
    app.kubernetes.io/name: zonewatch
    app.kubernetes.io/version: "0.1.0"
value: 1000000000
description: zonewatch must keep its place when a lost zone's pods crowd into the others.
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: zonewatch
  namespace: zonewatch
  labels:
    app.kubernetes.io/name: zonewatch
    app.kubernetes.io/version: "0.1.0"
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: zonewatch
      app.kubernetes.io/component: controller
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: zonewatch
  namespace: zonewatch
  labels:
    app.kubernetes.io/name: zonewatch
    app.kubernetes.io/version: "0.1.0"
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: zonewatch-agent-settings
  namespace: zonewatch
  labels:
    app.kubernetes.io/name: zonewatch
    app.kubernetes.io/version: "0.1.0"
data:
  checksum-b88168ac8f6a4f73: ""
  settings.yaml: |
    agents:
      enabled: true
    gate:
      enabled: true
    telemetry:
      log-format: json
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: zonewatch-settings
  namespace: zonewatch
  labels:
    app.kubernetes.io/name: zonewatch
    app.kubernetes.io/version: "0.1.0"
data:
  checksum-50c41004a61c2d30: ""
  settings.yaml: |
    actions:
      taint:
        enabled: true
    agents:
      enabled: true
    cluster: default
    gate:
      enabled: true
    telemetry:
      log-format: json
    web:
      auth: kubernetes
      listen: '*:8080'
      local-port: 8081
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: quorums.zonewatch.io
spec:
  group: zonewatch.io
  scope: Namespaced
  names: {kind: Quorum, plural: quorums, singular: quorum}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      additionalPrinterColumns:
        - {name: Workload, type: string, jsonPath: .spec.workload}
        - {name: Size, type: integer, jsonPath: .spec.size}
        - {name: Stuck, type: boolean, jsonPath: .spec.frozen}
        - {name: Held, type: string, jsonPath: ".spec.holds[*].zone"}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          description: >-
            The gate's record of one declared quorum, named NAMESPACE.QUORUM. The leading
            controller writes it. Change it only with `zonewatch gate open`.
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              x-kubernetes-preserve-unknown-fields: true
              properties:
                version: {type: integer, description: Of this record's format.}
                term: {type: string, description: Tells one leader's writes from another's.}
                workload: {type: string}
                size: {type: integer, description: The declared number of members.}
                frozen: {type: boolean, description: The view lacks a majority or members.}
                view:
                  description: The members that count, the side chosen, and the pods declared dead.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                missing:
                  description: Members whose nodes' agents the controller does not hear.
                  type: array
                  items: {type: object, x-kubernetes-preserve-unknown-fields: true}
                holds:
                  description: Zones that the workload's new pods are kept out of.
                  type: array
                  items: {type: object, x-kubernetes-preserve-unknown-fields: true}
                opened:
                  description: The latest uses of `zonewatch gate open`.
                  type: array
                  items: {type: object, x-kubernetes-preserve-unknown-fields: true}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: webhooksinks.zonewatch.io
spec:
  group: zonewatch.io
  scope: Namespaced
  names:
    kind: WebhookSink
    plural: webhooksinks
    singular: webhooksink
    categories: [zonewatch]
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - {name: Format, type: string, jsonPath: .spec.format}
        - {name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status'}
        - {name: Backlog, type: integer, jsonPath: .status.backlog}
        - {name: Set aside, type: integer, jsonPath: .status.setAside}
        - {name: Last delivery, type: date, jsonPath: .status.lastDelivery}
        - {name: Problem, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].message'}
      schema:
        openAPIV3Schema:
          description: An HTTP receiver of zonewatch's events. Read in zonewatch's own namespace only.
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              x-kubernetes-validations:
                - rule: has(self.url) || has(self.secretRef)
                  message: give url, or a secretRef whose Secret has the key url
              properties:
                url:
                  description: Where to POST. A URL that holds a token belongs in the Secret.
                  type: string
                  maxLength: 2048
                  pattern: '^https?://[^\s]+$'
                format:
                  type: string
                  enum: [cloudevents, slack, alertmanager]
                  default: cloudevents
                per:
                  description: For slack and alertmanager, one message an incident or one an event.
                  type: string
                  enum: [incident, event]
                secretRef:
                  description: >-
                    A Secret in this namespace, labelled zonewatch.io/webhook-secret=true. Its keys
                    secret and previous-secret sign requests, url stands for spec.url, and each
                    header.NAME is a request header.
                  type: object
                  required: [name]
                  properties:
                    name:
                      type: string
                      maxLength: 253
                      pattern: '^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$'
                ca:
                  description: The CA of the receiver's certificate, as PEM.
                  type: string
                  maxLength: 65536
                headers:
                  description: Request headers that are no secret.
                  type: object
                  maxProperties: 32
                  additionalProperties: {type: string, maxLength: 4096}
                timeout:
                  description: How long a request may take, such as 10s.
                  type: string
                keepAlive:
                  description: For alertmanager, how often open alerts are repeated, such as 1m.
                  type: string
                filter:
                  description: Which events it gets. An empty list lets all through.
                  type: object
                  properties:
                    scopes:
                      type: array
                      items:
                        type: string
                        enum: [node, zone, link, cluster, workload]
                    states:
                      type: array
                      items:
                        type: string
                        enum:
                          [healthy, suspect, unreachable, partitioned, degraded, maintenance,
                           recovering, recovered, removed, blind, held, released]
                    zones:
                      type: array
                      items: {type: string}
                    confidence:
                      description: The least confidence. Events that close an incident always pass.
                      type: string
                      enum: [probable, confirmed]
            status:
              description: As the leading replica sees it. Counts are that replica's own.
              type: object
              properties:
                observedGeneration: {type: integer}
                exemptGeneration:
                  description: The generation that may use a Secret without the label, or 0.
                  type: integer
                replica: {type: string}
                greeted:
                  description: Whether it has got the incidents that were open when it was added.
                  type: boolean
                backlog: {type: integer}
                delivered: {type: integer}
                dropped: {type: integer}
                setAside: {type: integer}
                lastSetAside:
                  type: array
                  items: {type: string}
                lastDelivery: {type: string, format: date-time}
                resend:
                  description: The last value of the annotation zonewatch.io/resend acted on.
                  type: string
                test:
                  description: The answer to the annotation zonewatch.io/test.
                  type: object
                  properties:
                    request: {type: string}
                    problem: {type: string}
                conditions:
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [type]
                  items:
                    type: object
                    required: [type, status, reason, message, lastTransitionTime]
                    properties:
                      type: {type: string}
                      status: {type: string}
                      reason: {type: string}
                      message: {type: string}
                      lastTransitionTime: {type: string, format: date-time}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: zonehealths.zonewatch.io
spec:
  group: zonewatch.io
  scope: Cluster
  names:
    kind: ZoneHealth
    listKind: ZoneHealthList
    plural: zonehealths
    singular: zonehealth
    shortNames: [zh]
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - {name: Zone, type: string, jsonPath: .spec.zone, priority: 1}
        - {name: State, type: string, jsonPath: .status.state}
        - {name: Confidence, type: string, jsonPath: .status.confidence}
        - {name: Nodes, type: integer, jsonPath: .status.nodes}
        - {name: Reason, type: string, jsonPath: .status.reason}
        - {name: Since, type: date, jsonPath: .status.since}
        - {name: Message, type: string, jsonPath: .status.message, priority: 1}
      schema:
        openAPIV3Schema:
          description: The verdict on one zone. The leading zonewatch replica writes it.
          type: object
          properties:
            spec:
              type: object
              required: [zone]
              properties:
                zone: {type: string, description: The zone's name in events.}
            status:
              type: object
              properties:
                state: {type: string}
                confidence: {type: string}
                reason: {type: string}
                message: {type: string}
                incident: {type: string}
                since: {type: string, format: date-time}
                nodes: {type: integer, description: How many Nodes the zone has.}
                impaired:
                  description: >-
                    Up to 50 of the zone's outbound links that are not healthy, and of its nodes
                    that agents have lost or find lossy or slow.
                  type: array
                  items:
                    type: object
                    properties:
                      scope: {type: string}
                      name: {type: string}
                      source: {type: string}
                      target: {type: string}
                      state: {type: string}
                      confidence: {type: string}
                      reason: {type: string}
                      message: {type: string}
                      incident: {type: string}
                      since: {type: string, format: date-time}
                conditions:
                  description: Healthy and Partitioned. Both are Unknown while zonewatch is blind.
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [type]
                  items:
                    type: object
                    required: [type, status]
                    properties:
                      type: {type: string}
                      status: {type: string}
                      reason: {type: string}
                      message: {type: string}
                      lastTransitionTime: {type: string, format: date-time}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: zoneincidents.zonewatch.io
spec:
  group: zonewatch.io
  scope: Cluster
  names:
    kind: ZoneIncident
    listKind: ZoneIncidentList
    plural: zoneincidents
    singular: zoneincident
    shortNames: [zi]
  versions:
    - name: v1alpha1
      served: true
      storage: true
      additionalPrinterColumns:
        - {name: What, type: string, jsonPath: .spec.title}
        - {name: Severity, type: string, jsonPath: .spec.severity}
        - {name: Open, type: boolean, jsonPath: .spec.open}
        - {name: Began, type: string, jsonPath: .spec.since}
        - {name: Lasted, type: string, jsonPath: .spec.lasted}
      schema:
        openAPIV3Schema:
          description: One incident. The leading zonewatch replica writes it.
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              required: [version, id, title, scope, subject, state, severity, open, since, timeline]
              properties:
                version: {type: integer, description: The version of this format.}
                id: {type: string, description: The field `incident` of its events.}
                title: {type: string}
                scope: {type: string}
                subject: {type: string, description: The largest subject that it concerns.}
                state: {type: string, description: That subject's worst state.}
                severity: {type: string}
                open: {type: boolean}
                since: {type: string, format: date-time}
                ended: {type: string, format: date-time, nullable: true}
                lasted: {type: string, nullable: true}
                zones: {type: array, items: {type: string}}
                nodes: {type: array, items: {type: string}, description: The first 200 by name.}
                stillOpen: {type: array, items: {type: string}}
                timeline:
                  description: Its transitions, oldest first.
                  type: array
                  minItems: 1
                  items: {type: object, x-kubernetes-preserve-unknown-fields: true}
                actions:
                  description: What was done, refused and undone, oldest first.
                  type: array
                  items: {type: object, x-kubernetes-preserve-unknown-fields: true}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: zoneshifts.zonewatch.io
spec:
  group: zonewatch.io
  scope: Cluster
  names:
    kind: ZoneShift
    listKind: ZoneShiftList
    plural: zoneshifts
    singular: zoneshift
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - {name: Zone, type: string, jsonPath: .spec.zone}
        - {name: Node, type: string, jsonPath: .spec.node}
        - {name: Cause, type: string, jsonPath: .spec.cause}
        - {name: Phase, type: string, jsonPath: .status.phase}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
        - {name: For, type: string, jsonPath: .spec.duration}
        - {name: Message, type: string, jsonPath: .status.message}
        - {name: Reason, type: string, jsonPath: .spec.reason, priority: 1}
      schema:
        openAPIV3Schema:
          description: Moves Service traffic away from one zone or node.
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              x-kubernetes-validations:
                - rule: has(self.zone) != has(self.node)
                  message: name either a zone or a node
                - rule: self.cause != 'ByHand' || (has(self.duration) && has(self.reason))
                  message: a shift by hand needs a duration and a reason
              properties:
                zone:
                  description: The zone's name in events.
                  type: string
                  pattern: ^[A-Za-z0-9._/-]{1,127}$
                  x-kubernetes-validations: [{rule: self == oldSelf, message: create a new shift}]
                node:
                  type: string
                  pattern: ^[a-z0-9.-]{1,253}$
                  x-kubernetes-validations: [{rule: self == oldSelf, message: create a new shift}]
                reason: {type: string, minLength: 1, maxLength: 500}
                duration:
                  description: How long after its creation it expires, such as 30m or 1h30m.
                  type: string
                  maxLength: 32
                  pattern: ^([0-9]{1,9}(\.[0-9]{1,9})?(h|m|s))+$
                  x-kubernetes-validations:
                    - rule: duration(self) <= duration('72h')
                      message: a shift must expire within 72 hours
                cause:
                  description: zonewatch creates those that are Lost or Impaired.
                  type: string
                  enum: [ByHand, Impaired, Lost]
                  default: ByHand
                incident: {type: string}
                keepLocal:
                  description: The zone's own clients stay on its endpoints.
                  type: boolean
                overridden:
                  description: Set it on an automatic shift to give the endpoints back.
                  type: boolean
            status:
              type: object
              properties:
                phase: {type: string, enum: [Waiting, Shifting, InForce, Overridden]}
                message: {type: string}
                shifted: {type: integer, description: How many Services were shifted.}
                staying: {type: integer, description: How many were left alone.}
                services:
                  description: The first 100 that were shifted.
                  type: array
                  items: {type: string}
                stays:
                  description: The first 100 that were left alone.
                  type: array
                  items:
                    type: object
                    required: [service, reason, message]
                    properties:
                      service: {type: string}
                      reason: {type: string}
                      message: {type: string}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: zonewatch
  labels:
    app.kubernetes.io/name: zonewatch
    app.kubernetes.io/version: "0.1.0"
rules:
  - apiGroups:
    - ""
    resources:
    - nodes
    - events
    verbs:
    - list
    - watch
  - apiGroups:
    - coordination.k8s.io
    resources:
    - leases
    verbs:
    - list
    - watch
  - apiGroups:
    - nodemaintenance.medik8s.io
    resources:
    - nodemaintenances
    verbs:
    - list
    - watch
  - apiGroups:
    - ""
    resources:
    - pods
    verbs:
    - list
  - apiGroups:
    - zonewatch.io
    resources:
    - zonehealths
    verbs:
    - list
    - watch
    - create
    - delete
  - apiGroups:
    - zonewatch.io
    resources:
    - zonehealths/status
    verbs:
    - update
  - apiGroups:
    - zonewatch.io
    resources:
    - zoneincidents
    verbs:
    - list
    - watch
    - create
    - patch
    - delete
  - apiGroups:
    - ""
    resources:
    - events
    verbs:
    - create
  - apiGroups:
    - authentication.k8s.io
    resources:
    - tokenreviews
    verbs:
    - create
  - apiGroups:
    - authorization.k8s.io
    resources:
    - subjectaccessreviews
    verbs:
    - create
  - apiGroups:
    - ""
    resources:
    - nodes
    verbs:
    - patch
  - apiGroups:
    - ""
    resources:
    - pods
    verbs:
    - watch
  - apiGroups:
    - admissionregistration.k8s.io
    resourceNames:
    - zonewatch-gate
    resources:
    - mutatingwebhookconfigurations
    verbs:
    - get
    - update
  - apiGroups:
    - ""
    resources:
    - pods
    verbs:
    - delete
---
# Bind this to whoever may read /v1.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: zonewatch-viewer
  labels:
    app.kubernetes.io/name: zonewatch
    app.kubernetes.io/version: "0.1.0"
rules:
  - {apiGroups: [zonewatch.io], resources: [zonehealths, zoneincidents, zoneshifts], verbs: [get, list, watch]}
  - {apiGroups: [zonewatch.io], resources: [reports], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: zonewatch
  labels:
    app.kubernetes.io/name: zonewatch
    app.kubernetes.io/version: "0.1.0"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: zonewatch}
subjects:
  - {kind: ServiceAccount, name: zonewatch, namespace: zonewatch}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: zonewatch
  namespace: zonewatch
  labels:
    app.kubernetes.io/name: zonewatch
    app.kubernetes.io/version: "0.1.0"
rules:
  - apiGroups:
    - coordination.k8s.io
    resources:
    - leases
    verbs:
    - get
    - list
    - watch
    - create
    - update
    - patch
    - delete
  - apiGroups:
    - ""
    resources:
    - configmaps
    verbs:
    - get
    - list
    - watch
    - create
    - update
  - apiGroups:
    - zonewatch.io
    resources:
    - webhooksinks
    verbs:
    - list
    - watch
  - apiGroups:
    - zonewatch.io
    resources:
    - webhooksinks/status
    verbs:
    - patch
  - apiGroups:
    - ""
    resources:
    - secrets
    verbs:
    - get
  - apiGroups:
    - zonewatch.io
    resources:
    - quorums
    verbs:
    - get
    - list
    - watch
    - create
    - update
    - delete
  - apiGroups:
    - ""
    resources:
    - secrets
    verbs:
    - create
  - apiGroups:
    - ""
    resourceNames:
    - zonewatch-gate
    resources:
    - secrets
    verbs:
    - get
    - update
---
# The addresses of the single API servers, to move to when ours goes silent.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: zonewatch-api-servers
  namespace: default
  labels:
    app.kubernetes.io/name: zonewatch
    app.kubernetes.io/version: "0.1.0"
rules:
  - {apiGroups: [discovery.k8s.io], resources: [endpointslices], resourceNames: [kubernetes], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: zonewatch
  namespace: zonewatch
  labels:
    app.kubernetes.io/name: zonewatch
    app.kubernetes.io/version: "0.1.0"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: zonewatch}
subjects:
  - {kind: ServiceAccount, name: zonewatch, namespace: zonewatch}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: zonewatch-api-servers
  namespace: default
  labels:
    app.kubernetes.io/name: zonewatch
    app.kubernetes.io/version: "0.1.0"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: zonewatch-api-servers}
subjects:
  - {kind: ServiceAccount, name: zonewatch, namespace: zonewatch}
---
# An agent finds its first replica here. That one names the others.
apiVersion: v1
kind: Service
metadata:
  name: zonewatch-mesh
  namespace: zonewatch
  labels:
    app.kubernetes.io/name: zonewatch
    app.kubernetes.io/version: "0.1.0"
spec:
  selector:
    app.kubernetes.io/name: zonewatch
    app.kubernetes.io/component: controller
  ports:
    - name: agent-calls
      port: 7947
      targetPort: agent-calls
---
apiVersion: v1
kind: Service
metadata:
  name: zonewatch
  namespace: zonewatch
  labels:
    app.kubernetes.io/name: zonewatch
    app.kubernetes.io/component: controller
spec:
  selector:
    app.kubernetes.io/name: zonewatch
    app.kubernetes.io/component: controller
  ports:
    - {name: web, port: 8080, targetPort: web}
---
apiVersion: v1
kind: Service
metadata:
  name: zonewatch-gate
  namespace: zonewatch
  labels:
    app.kubernetes.io/name: zonewatch
    app.kubernetes.io/version: "0.1.0"
spec:
  selector:
    app.kubernetes.io/name: zonewatch
    app.kubernetes.io/component: controller
  ports:
    - {name: admission, port: 443, targetPort: admission}
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: zonewatch-agent
  namespace: zonewatch
  labels:
    app.kubernetes.io/name: zonewatch
    app.kubernetes.io/version: "0.1.0"
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: zonewatch
      app.kubernetes.io/component: agent
  minReadySeconds: 3
  updateStrategy:
    rollingUpdate: {maxUnavailable: 10%}
  template:
    metadata:
      labels:
        app.kubernetes.io/name: zonewatch
        app.kubernetes.io/component: agent
    spec:
      automountServiceAccountToken: false
      # For the address of the Service zonewatch-mesh, which then needs no DNS.
      enableServiceLinks: true
      priorityClassName: zonewatch
      terminationGracePeriodSeconds: 10
      tolerations:
        - operator: Exists
      nodeSelector:
        kubernetes.io/os: linux
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
            - matchExpressions:
              - key: eks.amazonaws.com/compute-type
                operator: NotIn
                values:
                - fargate
              - key: type
                operator: NotIn
                values:
                - virtual-kubelet
      # The kubelet makes a hostPath for root alone. The container has no capability.
      securityContext: {runAsUser: 0, runAsGroup: 0, seccompProfile: {type: RuntimeDefault}}
      containers:
        - name: agent
          image: "zonewatch:0.1.0"
          imagePullPolicy: IfNotPresent
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          args: [agent]
          env:
            - {name: ZONEWATCH_CONFIG, value: /etc/zonewatch/settings/settings.yaml}
            - {name: ZONEWATCH_KUBERNETES__NAMESPACE, value: "zonewatch"}
            - name: ZONEWATCH_AGENTS__NODE
              valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
            - name: ZONEWATCH_AGENTS__ADDRESS
              valueFrom: {fieldRef: {fieldPath: status.podIP}}
            - name: ZONEWATCH_AGENTS__CONTROLLERS
              value: $(ZONEWATCH_MESH_SERVICE_HOST),zonewatch-mesh.zonewatch.svc
            - {name: ZONEWATCH_AGENTS__STATE_DIR, value: /var/lib/zonewatch}
          ports:
            - name: probes
              containerPort: 7946
              protocol: UDP
            - {name: gate, containerPort: 7948, hostPort: 7948}
          resources:
            limits:
              memory: 128Mi
            requests:
              cpu: 10m
              memory: 50Mi
          volumeMounts:
            - {name: settings, mountPath: /etc/zonewatch/settings, readOnly: true}
            - {name: agent-key, mountPath: /etc/zonewatch-agent-key, readOnly: true}
            - {name: state, mountPath: /var/lib/zonewatch}
      volumes:
        - name: settings
          configMap:
            name: zonewatch-agent-settings
            items:
              - {key: settings.yaml, path: settings.yaml}
              - {key: checksum-b88168ac8f6a4f73, path: checksum}
        - name: agent-key
          secret:
            secretName: "zonewatch-agent-key"
        - name: state
          hostPath: {path: "/var/lib/zonewatch", type: DirectoryOrCreate}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: zonewatch
  namespace: zonewatch
  labels:
    app.kubernetes.io/name: zonewatch
    app.kubernetes.io/version: "0.1.0"
spec:
  replicas: 3
  strategy:
    # With one replica in a zone that is cut off, a rollout must still be able to move.
    rollingUpdate: {maxSurge: 1, maxUnavailable: 1}
  selector:
    matchLabels:
      app.kubernetes.io/name: zonewatch
      app.kubernetes.io/component: controller
  template:
    metadata:
      labels:
        app.kubernetes.io/name: zonewatch
        app.kubernetes.io/component: controller
      annotations:
        cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes: state,tmp
    spec:
      # A Service's variables would read as settings.
      enableServiceLinks: false
      securityContext:
        fsGroup: 65532
        runAsGroup: 65532
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile:
          type: RuntimeDefault
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
        - effect: NoSchedule
          key: node-role.kubernetes.io/control-plane
          operator: Exists
        - key: CriticalAddonsOnly
          operator: Exists
      serviceAccountName: zonewatch
      priorityClassName: zonewatch
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          maxSkew: 1
          # A lost zone is tainted, and then no longer counts as a place to spread to.
          nodeTaintsPolicy: Honor
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: zonewatch
              app.kubernetes.io/component: controller
        - topologyKey: topology.kubernetes.io/zone
          whenUnsatisfiable: DoNotSchedule
          maxSkew: 1
          # A lost zone is tainted, and then no longer counts as a place to spread to.
          nodeTaintsPolicy: Honor
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: zonewatch
              app.kubernetes.io/component: controller
      containers:
        - name: zonewatch
          image: "zonewatch:0.1.0"
          imagePullPolicy: IfNotPresent
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          args: [run, -o, jsonl]
          env:
            - {name: ZONEWATCH_CONFIG, value: /etc/zonewatch/settings/settings.yaml}
            - {name: ZONEWATCH_KUBERNETES__NAMESPACE, value: "zonewatch"}
            - {name: ZONEWATCH_STATE_DIR, value: /var/lib/zonewatch}
            - {name: ZONEWATCH_HA__ENABLED, value: "true"}
            - name: ZONEWATCH_HA__IDENTITY
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - name: ZONEWATCH_HA__NODE
              valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
            - name: ZONEWATCH_HA__ADDRESS
              valueFrom: {fieldRef: {fieldPath: status.podIP}}
            - {name: ZONEWATCH_GATE__ADMISSION__PORT, value: "10250"}
            - name: ZONEWATCH_GATE__IMAGE
              value: zonewatch:0.1.0
          ports:
            - {name: web, containerPort: 8080}
            - {name: admission, containerPort: 10250}
            - containerPort: 7947
              name: agent-calls
              protocol: TCP
            - containerPort: 7947
              name: agent-reports
              protocol: UDP
          startupProbe:
            httpGet: {path: /healthz, port: web, scheme: HTTP}
            periodSeconds: 1
            timeoutSeconds: 5
            failureThreshold: 300
          readinessProbe:
            httpGet: {path: /readyz, port: web, scheme: HTTP}
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 5
          livenessProbe:
            httpGet: {path: /healthz, port: web, scheme: HTTP}
            periodSeconds: 10
            timeoutSeconds: 10
            failureThreshold: 6
          resources:
            limits:
              memory: 512Mi
            requests:
              cpu: 100m
              memory: 200Mi
          volumeMounts:
            - {name: settings, mountPath: /etc/zonewatch/settings, readOnly: true}
            - {name: state, mountPath: /var/lib/zonewatch}
            - {name: tmp, mountPath: /tmp}
            - mountPath: /etc/zonewatch-agent-key
              name: agent-key
              readOnly: true
      volumes:
        - name: settings
          configMap:
            name: zonewatch-settings
            items:
              - {key: settings.yaml, path: settings.yaml}
              - {key: checksum-50c41004a61c2d30, path: checksum}
        - {name: state, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
        - name: agent-key
          secret:
            secretName: zonewatch-agent-key
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: zonewatch-gate
  labels:
    app.kubernetes.io/name: zonewatch
    app.kubernetes.io/version: "0.1.0"
  annotations:
    # Or AKS adds a namespaceSelector, which GitOps tools take for drift.
    admissions.enforcer/disabled: "true"
webhooks:
  # A member from `zonewatch inject` is safe without us, and only misses its hold. This comes
  # first, or it would also match every pod that the next one has labelled.
  - name: hold.gate.zonewatch.io
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig:
      service:
        name: zonewatch-gate
        namespace: zonewatch
        path: /v1/admit
    timeoutSeconds: 5
    failurePolicy: Ignore
    rules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE]}
    objectSelector:
      matchExpressions:
        - {key: zonewatch.io/quorum, operator: Exists}
        - {key: zonewatch.io/gate, operator: Exists}
  # A member that has no gate yet. Pods without the label never come here.
  - name: inject.gate.zonewatch.io
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig:
      service:
        name: zonewatch-gate
        namespace: zonewatch
        path: /v1/admit
    timeoutSeconds: 5
    failurePolicy: Fail
    rules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE]}
    objectSelector:
      matchExpressions:
        - {key: zonewatch.io/quorum, operator: Exists}
        - {key: zonewatch.io/gate, operator: DoesNotExist}
  # Changes nothing: it refuses a wrong annotation at `kubectl apply`, where its author sees it.
  - name: check.gate.zonewatch.io
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig:
      service:
        name: zonewatch-gate
        namespace: zonewatch
        path: /v1/admit
    timeoutSeconds: 5
    failurePolicy: Ignore
    rules:
      - apiGroups: [apps]
        apiVersions: [v1]
        resources: [statefulsets, deployments, daemonsets]
        operations: [CREATE, UPDATE]
    matchConditions:
      - name: declares-a-quorum
        expression: >-
          'zonewatch.io/quorum' in object.spec.template.metadata.?labels.orValue({})
          || 'zonewatch.io/quorum-size' in object.spec.template.metadata.?annotations.orValue({})
  # Only for the dry run with which `zonewatch doctor` tests the way from the API server to us.
  - name: doctor.zonewatch.io
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig:
      service:
        name: zonewatch-gate
        namespace: zonewatch
        path: /v1/check
    failurePolicy: Fail
    timeoutSeconds: 5
    rules:
      - {apiGroups: [""], apiVersions: [v1], resources: [configmaps], operations: [CREATE]}
    objectSelector:
      matchExpressions:
        - {key: zonewatch.io/webhook-check, operator: Exists}
---
# By default all service accounts share one priority level, which an incident can fill.
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata:
  name: zonewatch-leases
  labels:
    app.kubernetes.io/name: zonewatch
    app.kubernetes.io/version: "0.1.0"
spec:
  priorityLevelConfiguration: {name: leader-election}
  matchingPrecedence: 1000
  distinguisherMethod: {type: ByUser}
  rules:
    - subjects:
        - kind: ServiceAccount
          serviceAccount: {name: zonewatch, namespace: zonewatch}
      resourceRules:
        - apiGroups:
          - coordination.k8s.io
          namespaces:
          - zonewatch
          resources:
          - leases
          verbs:
          - '*'
---
# By default all service accounts share one priority level, which an incident can fill.
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata:
  name: zonewatch
  labels:
    app.kubernetes.io/name: zonewatch
    app.kubernetes.io/version: "0.1.0"
spec:
  priorityLevelConfiguration: {name: workload-high}
  matchingPrecedence: 1010
  distinguisherMethod: {type: ByUser}
  rules:
    - subjects:
        - kind: ServiceAccount
          serviceAccount: {name: zonewatch, namespace: zonewatch}
      resourceRules:
        - apiGroups:
          - '*'
          clusterScope: true
          namespaces:
          - '*'
          resources:
          - '*'
          verbs:
          - '*'
---
# RBAC can only grant all of a Node. Our own marks may always be taken off.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: zonewatch
  labels:
    app.kubernetes.io/name: zonewatch
    app.kubernetes.io/version: "0.1.0"
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [nodes], operations: [UPDATE]}
  matchConditions:
    - name: written-by-zonewatch
      expression: request.userInfo.username in ['system:serviceaccount:zonewatch:zonewatch', 'system:serviceaccount:zonewatch:zonewatch-uninstall']
  variables:
    - {name: outOfService, expression: "'node.kubernetes.io/out-of-service'"}
    - name: ownTaint
      expression: "'^(zonewatch[.]io/|(status|startup)-taint[.]cluster-autoscaler[.]kubernetes[.]io/zonewatch-)'"
    - {name: excluded, expression: "'node.kubernetes.io/exclude-from-external-load-balancers'"}
    - {name: taints, expression: "object.spec.?taints.orValue([])"}
    - {name: oldTaints, expression: "oldObject.spec.?taints.orValue([])"}
    - {name: labels, expression: "object.metadata.?labels.orValue({})"}
    - {name: oldLabels, expression: "oldObject.metadata.?labels.orValue({})"}
    - {name: notes, expression: "object.metadata.?annotations.orValue({})"}
    - {name: oldNotes, expression: "oldObject.metadata.?annotations.orValue({})"}
    - {name: cordoned, expression: "object.spec.?unschedulable.orValue(false)"}
    - {name: wasCordoned, expression: "oldObject.spec.?unschedulable.orValue(false)"}
    # Others set the cordon, out-of-service and that label too. The Node records which marks are ours.
    - {name: record, expression: "variables.oldNotes[?'zonewatch.io/marks'].orValue('')"}
  validations:
    - message: zonewatch may add only the taints of its enabled actions
      expression: >-
        variables.taints.all(taint, taint in variables.oldTaints || taint.key.matches(variables.ownTaint))
    - message: zonewatch may remove only its own taints
      expression: >-
        variables.oldTaints.all(taint, taint in variables.taints
        || taint.key.matches(variables.ownTaint)
        || (taint.key == variables.outOfService && variables.record.contains(taint.key)))
    - message: zonewatch may set only the labels of its enabled actions
      expression: >-
        variables.labels.all(key,
        (key in variables.oldLabels && variables.oldLabels[key] == variables.labels[key]))
    - message: zonewatch may remove only its own labels
      expression: >-
        variables.oldLabels.all(key, key in variables.labels || key.startsWith('zonewatch.io/')
        || (key == variables.excluded && variables.record.contains(key)))
    - message: zonewatch may change only its own annotations
      expression: >-
        variables.notes.all(key, key.startsWith('zonewatch.io/')
        || (key in variables.oldNotes && variables.oldNotes[key] == variables.notes[key]))
        && variables.oldNotes.all(key, key in variables.notes || key.startsWith('zonewatch.io/'))
    - message: zonewatch may cordon only with the drain action, and undo only its own cordon
      expression: >-
        variables.cordoned == variables.wasCordoned
        || (variables.wasCordoned && variables.record.contains('"cordon"'))
    - message: zonewatch may change nothing else of a Node
      expression: >-
        object.spec.?podCIDR == oldObject.spec.?podCIDR &&
        object.spec.?podCIDRs == oldObject.spec.?podCIDRs &&
        object.spec.?providerID == oldObject.spec.?providerID &&
        object.spec.?externalID == oldObject.spec.?externalID &&
        object.spec.?configSource == oldObject.spec.?configSource &&
        object.metadata.?finalizers == oldObject.metadata.?finalizers &&
        dyn(object).metadata.?ownerReferences == dyn(oldObject).metadata.?ownerReferences
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: zonewatch
  labels:
    app.kubernetes.io/name: zonewatch
    app.kubernetes.io/version: "0.1.0"
spec:
  policyName: zonewatch
  validationActions: [Deny]
