# The `spec` and `status` schemas of the sandbox's kinds, by kind. Those of other projects have only
# the fields that tests need, with the types and defaults that they have there.

shared:
  - &text {type: string}
  - &number {type: integer}
  - &flag {type: boolean}
  - &texts {type: array, items: *text}
  - &anything {type: object, x-kubernetes-preserve-unknown-fields: true}
  - &reference {type: object, properties: {name: *text}}
  - &typedReference {type: object, properties: {apiVersion: *text, kind: *text, name: *text}}
  - &conditions
    type: array
    items:
      type: object
      required: [type, status]
      properties:
        {type: *text, status: *text, reason: *text, message: *text, lastTransitionTime: *text,
         observedGeneration: *number}
  - &slot {type: object, properties: {dayOfWeek: *text, timeOfDay: *text}}
  - &claimStatus
    type: object
    properties:
      {conditions: *conditions, instanceNamespace: *text, schedules: {type: object, properties: {maintenance: *slot}}}
  - &size
    type: object
    default: {}
    properties:
      {plan: *text, cpu: *text, memory: *text, disk: *text,
       requests: {type: object, properties: {cpu: *text, memory: *text}}}
  - &security
    type: object
    default: {}
    properties:
      deletionProtection: {type: boolean, default: true}
      allowedNamespaces: *texts
  - &maintenance {pinImageTag: *text, dayOfWeek: *text, timeOfDay: *text}
  - &serviceLevel {type: string, enum: [besteffort, guaranteed], default: besteffort}
  - &brokerProperties
    type: object
    properties:
      {clusterServicePlanExternalID: *text, clusterServicePlanExternalName: *text,
       servicePlanExternalID: *text, servicePlanExternalName: *text, parameterChecksum: *text,
       parameters: *anything}

VSHNForgejo:
  status: *claimStatus
  spec:
    type: object
    properties:
      resourceRef: *typedReference
      compositionRef: *reference
      parameters:
        type: object
        default: {}
        properties:
          size: *size
          security: *security
          maintenance: {type: object, properties: *maintenance}
          instances: {type: integer, minimum: 0, maximum: 1, default: 1}
          service:
            type: object
            required: [fqdn]
            properties:
              fqdn: {type: array, minItems: 1, items: *text}
              majorVersion: {type: string, default: "14.0.0"}
              serviceLevel: *serviceLevel

VSHNPostgreSQL:
  status: {type: object, properties: {conditions: *conditions, instanceNamespace: *text, currentVersion: *text}}
  spec:
    type: object
    properties:
      resourceRef: *typedReference
      compositionRef: *reference
      parameters:
        type: object
        default: {}
        properties:
          size: *size
          security: *security
          maintenance: {type: object, default: {}, properties: *maintenance}
          instances: {type: integer, minimum: 0, maximum: 3, default: 1}
          network:
            type: object
            properties:
              serviceType: {type: string, enum: [ClusterIP, LoadBalancer, TCPGateway], default: ClusterIP}
              ipFilter: {type: array, items: *text, default: [0.0.0.0/0]}
          service:
            type: object
            default: {}
            properties:
              majorVersion: {type: string, enum: ["12", "13", "14", "15", "16", "17", "18"], default: "15"}
              serviceLevel: *serviceLevel
              pgSettings: *anything

VSHNRedis:
  status: *claimStatus
  spec:
    type: object
    properties:
      resourceRef: *typedReference
      compositionRef: *reference
      parameters:
        type: object
        default: {}
        properties:
          security: *security
          maintenance: {type: object, properties: *maintenance}
          instances: {type: integer, enum: [0, 1, 3], default: 1}
          size:
            type: object
            default: {}
            properties:
              {plan: *text, disk: *text, cpuLimits: *text, cpuRequests: *text, memoryLimits: *text,
               memoryRequests: *text}
          service:
            type: object
            default: {}
            properties:
              version: {type: string, enum: ["7.0", "7.2", "8.0"], default: "7.2"}
              serviceLevel: *serviceLevel
              redisSettings: *text

CodeyInstance:
  status: *claimStatus
  spec:
    type: object
    properties:
      resourceRef: *typedReference
      compositionRef: *reference
      parameters:
        type: object
        default: {}
        properties:
          size:
            type: object
            default: {}
            properties: {plan: {type: string, enum: [mini, small], default: mini}}
          service:
            type: object
            required: [adminEmail]
            properties:
              adminEmail: *text
              majorVersion: *text
              disableRegistration: {type: boolean, default: false}

XCodeyInstance:
  status: *claimStatus
  spec: *anything

ServiceInstance:
  spec:
    type: object
    properties:
      {clusterServiceClassExternalName: *text, clusterServiceClassRef: *reference,
       clusterServicePlanExternalName: *text, clusterServicePlanRef: *reference,
       serviceClassExternalName: *text, serviceClassRef: *reference,
       servicePlanExternalName: *text, servicePlanRef: *reference,
       externalID: *text, updateRequests: *number, parameters: *anything, userInfo: *anything,
       parametersFrom: {type: array, items: {type: object, properties: {
         secretKeyRef: {type: object, required: [name, key], properties: {name: *text, key: *text}}}}}}
  status:
    type: object
    properties:
      {conditions: *conditions, lastConditionState: *text, observedGeneration: *number,
       reconciledGeneration: *number, currentOperation: *text, lastOperation: *text,
       operationStartTime: *text, asyncOpInProgress: *flag, orphanMitigationInProgress: *flag,
       provisionStatus: *text, deprovisionStatus: *text, userSpecifiedClassName: *text,
       userSpecifiedPlanName: *text, externalProperties: *brokerProperties,
       inProgressProperties: *brokerProperties}

ServiceBinding:
  spec:
    type: object
    required: [instanceRef]
    properties: {instanceRef: *reference, secretName: *text, externalID: *text}
  status: {type: object, properties: {conditions: *conditions, unbindStatus: *text, asyncOpInProgress: *flag}}

CFServiceInstance:
  spec:
    type: object
    required: [displayName, planGuid, secretName, type]
    properties:
      {displayName: *text, planGuid: *text, secretName: *text, tags: *texts, parameters: *reference,
       type: {type: string, enum: [managed, user-provided]}}
  status:
    type: object
    properties:
      {conditions: *conditions, observedGeneration: *number, planGuid: *text, provisioned: *flag,
       brokerReconciledGeneration: *number,
       lastOperation: {type: object, properties: {type: *text, state: *text, description: *text}}}

CFServiceBinding:
  spec:
    type: object
    required: [appRef, parameters, service, type]
    properties:
      {appRef: *reference, parameters: *reference, service: *typedReference,
       type: {type: string, enum: [app, key]}}
  status: {type: object, properties: {conditions: *conditions}}

Widget: &generic
  status:
    type: object
    x-kubernetes-preserve-unknown-fields: true
    properties: {conditions: *conditions, observedGeneration: *number, currentVersion: *text}
  spec:
    type: object
    properties:
      version: *text
      description: *text
      password: *text
      replicas: *number
      ratio: {type: number}
      enabled: *flag
      tags: *texts
      tier: {type: string, default: standard}
      color: {type: string, enum: [red, green, blue]}
      resources: {type: object, properties: {cpu: *text, memory: *text}}
      settings: *anything
      crossplane: *anything
      resourceRef: *anything
      ports:
        type: array
        items:
          type: object
          properties: {name: *text, port: *number, protocol: {type: string, default: TCP}}

Gadget: *generic
