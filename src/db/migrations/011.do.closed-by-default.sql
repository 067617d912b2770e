-- A yes to writing to a host is kept until someone withdraws it.
create index kept_grants on approvals (workspace, agent_id, call_key) where stands_until = 'infinity';

-- `unlisted: allow` was the default, so it was left out of a skill's content. A workspace's skill that says it outright
-- gets a version that holds it, and so stays open.
with open_skills as (
  select v.*, left(md5(v.version || 'unlisted: allow'), 16) as next_version
  from workspace_skills s join skill_versions v on (v.owner, v.skill_id, v.version) = (s.workspace, s.id, s.version)
  where exists (
    select from json_each_text(v.files) as file
    where lower(file.key) = 'skill.md'
      and substring(file.value from '---[ \t]*\r?(\n(?:(?!\n---).)*)')
        ~* '(\n|[{,]\s*)["'']?unlisted["'']?\s*:\s*["'']?allow\M')),
added as (
  insert into skill_versions (owner, skill_id, version, content, files, actor)
  select owner, skill_id, next_version,
    ('{"unlisted":"allow",' || substr(replace(content::text, '"' || version || '"', '"' || next_version || '"'), 2))::json,
    files, actor
  from open_skills returning owner, skill_id, version)
update workspace_skills s set version = added.version from added where (s.workspace, s.id) = (added.owner, added.skill_id);
