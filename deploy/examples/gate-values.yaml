# Helm values that switch the gate on.
settings:
  agents:
    enabled: true
  gate:
    enabled: true
