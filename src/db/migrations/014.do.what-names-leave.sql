-- The agents and skills that a workspace had after its last change. Control compares the next change with these, so
-- that nothing which was given to one passes to another of the same name.
create table current_names (
  workspace text not null references workspaces,
  kind text not null check (kind in ('agent', 'skill')),
  id text not null,
  source text not null check (source in ('operator', 'workspace')),
  primary key (workspace, kind, id)
);
insert into current_names
select workspace, 'agent', agent_id,
  case when operator->'workspaces'->workspace->'agents' ? agent_id then 'operator' else 'workspace' end
from current_manifests, deployment;
insert into current_names
select name, 'skill', id, 'operator' from workspaces, deployment, jsonb_object_keys(operator->'skills') as id;
insert into current_names select workspace, 'skill', id, 'workspace' from workspace_skills on conflict do nothing;

alter table lapsed_policies add cause text not null default 'author' check (cause in ('author', 'agent'));

-- The skill that these bands were set for has gone. Until someone sets them again, they can only make a risk higher.
alter table band_settings add lapsed boolean not null default false;

-- The id of the person, or of the API key, that opened a turn for a token.
alter table turns add opened_by text;
