parameters:
  - {name: size, type: integer, minimum: 1, default: 3}
