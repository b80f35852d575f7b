$schema: http://json-schema.org/draft-07/schema#
title: params.yaml of a Davit package
type: [object, "null"]
additionalProperties: false
properties:
  apiVersion: {$ref: "#/definitions/dialect"}
  parameters: {$ref: "#/definitions/parameters"}
  schema: {$ref: "#/definitions/openapi"}
  rules: {$ref: "#/definitions/rules"}
  groups:
    description: For user interfaces, in KUDO's dialect.
    type: [array, "null"]
    items:
      type: object
      required: [name]
      additionalProperties: false
      properties:
        name: &text {$ref: "#/definitions/text"}
        displayName: *text
        description: *text
        prio: {type: integer}
definitions: {}
