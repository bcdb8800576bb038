"""The TED methods. Each is one class and one YAML file."""
