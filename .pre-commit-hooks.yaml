- id: omnitok-budget
  name: token budget
  description: Fails if a file has more tokens than its budget. `args` takes omnitok count's options.
  entry: omnitok count --top 0
  args: [--budget-each, 100%]
  language: python
  types: [text]
  # omnitok uses every core itself, and a total must not be split between processes.
  require_serial: true
