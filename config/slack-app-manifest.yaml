# The Slack app through which people answer approvals. docs/slack.md says how to create it from this file.
display_information:
  name: Countersign
  description: Approve or decline what your agents ask to do.
features:
  bot_user:
    display_name: Countersign
    always_online: false
  slash_commands:
    - command: /countersign
      description: Link your Slack user to your Countersign account
      usage_hint: link CODE
      should_escape: false
oauth_config:
  scopes:
    bot:
      - chat:write
      - commands
settings:
  interactivity:
    is_enabled: true
  socket_mode_enabled: true
  org_deploy_enabled: false
  token_rotation_enabled: false
