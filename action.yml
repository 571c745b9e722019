name: gpubench
description: Measure this runner's GPUs, fail if they got slower, and keep the history (docs/ci.md)
branding: {icon: activity, color: green}

inputs:
  suite:
    description: A built-in suite's name, or the path of a suite file
    default: quick
  device:
    description: As for gpubench run --device
    default: all
  threshold:
    description: How many percent slower a case may get
    default: "5"
  strict:
    description: Also fail a case that is too noisy to tell
    default: "false"
  accept:
    description: Make this run the new level
    default: "false"
  tags:
    description: Tags for the result, one a line
    default: ""
  name:
    description: Of the history and the artifact. Give each job, suite and kind of runner its own
    default: gpubench
  history:
    description: A folder that outlasts the job, in place of GitHub's cache
    default: ""
  save:
    description: Add this run to the history
    default: ${{ !startsWith(github.event_name, 'pull_request') }}
  gpubench:
    description: The program
    default: gpubench

outputs:
  reports:
    description: The folder with result.json, junit.xml, summary.md, benchmark.json and report.html
    value: ${{ runner.temp }}/${{ inputs.name }}-reports

runs:
  using: composite
  steps:
    - name: Restore the history
      if: ${{ inputs.history == '' }}
      uses: actions/cache/restore@v4
      with:
        path: .gpubench-history/${{ inputs.name }}
        key: ${{ inputs.name }}-history-${{ github.run_id }}-${{ github.run_attempt }}
        restore-keys: ${{ inputs.name }}-history-

    - name: Measure and judge
      shell: bash
      run: '"$GITHUB_ACTION_PATH/scripts/ci-gate"'
      env:
        GATE_PROGRAM: ${{ inputs.gpubench }}
        GATE_SUITE: ${{ inputs.suite }}
        GATE_DEVICE: ${{ inputs.device }}
        GATE_THRESHOLD: ${{ inputs.threshold }}
        GATE_STRICT: ${{ inputs.strict }}
        GATE_ACCEPT: ${{ inputs.accept }}
        GATE_SAVE: ${{ inputs.save }}
        GATE_TAGS: ${{ inputs.tags }}
        GATE_COMMIT: ${{ github.sha }}
        GATE_HISTORY: ${{ inputs.history || format('.gpubench-history/{0}', inputs.name) }}
        GATE_REPORTS: ${{ runner.temp }}/${{ inputs.name }}-reports

    - name: Save the history
      if: ${{ !cancelled() && inputs.history == '' && inputs.save == 'true' }}
      uses: actions/cache/save@v4
      with:
        path: .gpubench-history/${{ inputs.name }}
        key: ${{ inputs.name }}-history-${{ github.run_id }}-${{ github.run_attempt }}

    - name: Upload the reports
      if: ${{ !cancelled() }}
      uses: actions/upload-artifact@v4
      with:
        name: ${{ inputs.name }}
        path: ${{ runner.temp }}/${{ inputs.name }}-reports
        overwrite: true
