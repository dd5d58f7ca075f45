- id: omnitok-budget
  name: token budget
  description: Fails if a file has more tokens than its budget. `args` takes omnitok count's options.
  entry: omnitok count --top 0
  args: [--budget-each, 100%]
  language: python
  types: [text]
  # omnitok uses every core itself, and a total must not be split between processes.
  require_serial: true
- id: omnitok-instructions
  name: agent instructions
  description: Fails if a coding agent always loads more than a budget. `args` takes omnitok instructions' options.
  entry: omnitok instructions
  args: [--budget, 10k]
  language: python
  # Any file may be imported, so the hook runs on every commit.
  pass_filenames: false
  always_run: true
