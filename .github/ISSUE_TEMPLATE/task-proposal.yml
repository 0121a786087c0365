name: Task proposal
description: Propose one task. No code is needed yet.
title: "Task: "
labels: [task proposal]
body:
  - type: textarea
    id: source
    attributes:
      label: The specification or failure behind it
      description: Link the standard, the provider's documentation or the public bug report.
    validations:
      required: true
  - type: textarea
    id: observed
    attributes:
      label: What the agent observes
      description: The token, URL, deadline or state, and where it appears.
    validations:
      required: true
  - type: textarea
    id: action
    attributes:
      label: The later action that it constrains
    validations:
      required: true
  - type: textarea
    id: rule
    attributes:
      label: The rule
      description: How a program tells a kept contract from a broken one, and how the agent can know the rule.
    validations:
      required: true
  - type: textarea
    id: mistake
    attributes:
      label: A mistake that you have seen or expect
  - type: checkboxes
    id: material
    attributes:
      label: Material
      options:
        - label: This holds no production credentials, and may be shared under the MIT licence.
          required: true
