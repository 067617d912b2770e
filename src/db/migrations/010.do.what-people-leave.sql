-- The workspaces that a person was removed from while this session or link stood. It never opens those again.
alter table sessions add ended_in text[] not null default '{}';
update sessions s set ended_in = array(
  select workspace from members m where m.person_id = s.person_id and m.role_ids = '{}' and exists (
    select from audit_log l where (l.workspace, l.action, l.subject_id) = (m.workspace, 'person.removed', m.person_id)));

-- Whoever made an invitation's link, and whoever has changed its roles since.
alter table invitations add given_by text[] not null default '{}';
update invitations i set given_by = array(
  select distinct l.actor->>'id' from audit_log l
  where (l.workspace, l.subject_id) = (i.workspace, i.person_id) and l.action in ('person.invited', 'person.changed')
    and l.seq >= (select max(seq) from audit_log
      where (workspace, action, subject_id) = (i.workspace, 'person.invited', i.person_id)));
delete from invitations i using members m
where m.workspace = i.workspace and m.person_id = any (i.given_by) and m.role_ids = '{}';

-- The id of the person, or of the API key, that made a key.
alter table api_keys add made_by text;
alter table agent_keys add made_by text;
update api_keys k set made_by = l.actor->>'id' from audit_log l where (l.action, l.subject_id) = ('key.created', k.id);
update agent_keys k set made_by = l.actor->>'id' from audit_log l
where (l.action, l.subject_id) = ('agent_key.created', k.id);

-- A skill's files as last saved. An edit to a comment makes no new version, and must be kept all the same.
alter table workspace_skills add files json;
update workspace_skills s set files = v.files from skill_versions v
where (v.owner, v.skill_id, v.version) = (s.workspace, s.id, s.version);
