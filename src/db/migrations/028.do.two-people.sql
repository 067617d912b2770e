-- Who answers each risk, by risk. A risk that is missing has the default route.
alter table workspaces add approval_routes jsonb not null default '{}';
update workspaces set approval_routes = jsonb_build_object('high', jsonb_build_object('role_ids', high_risk_role_ids))
where high_risk_role_ids <> '{}';
alter table workspaces drop high_risk_role_ids;

-- The e-mail address of a person, or of the person who made an API key, as a list of one. Empty if there is none.
create function people_behind(actor_id text) returns text[] language sql stable as $$
  select array(select email from people where id = coalesce((select made_by from api_keys where id = actor_id), actor_id))
$$;
revoke execute on function people_behind from public;

-- The e-mail addresses of the people for whom an agent acts. A key's turns inherit the key's.
alter table agent_keys add requested_by text[] not null default '{}';
alter table turns add requested_by text[] not null default '{}';
update agent_keys set requested_by = people_behind(made_by) where revoked_at is null;
update turns t set requested_by = people_behind(coalesce(opened_by, (select made_by from agent_keys where id = t.key_id)))
where ended_at is null and ends_by > clock();

alter table approvals
  -- From every turn that asked. `has_unknown_requester` means that one of those turns named nobody.
  add requested_by text[] not null default '{}',
  add has_unknown_requester boolean not null default false,
  -- It is for a host or an unlisted write, or its amount cannot be trusted, so it could stand for a lower risk's request.
  add is_unclear boolean not null default false,
  -- How many people had to say yes, fixed by the last answer.
  add approvers_needed integer not null default 1,
  -- The ids of those whose yes counted. Null on an older approval, where that is `answered_by`.
  add approved_by text[],
  -- Where the route excludes the requester: the addresses of those who said yes. Their own turns cannot use the grant.
  add barred text[] not null default '{}',
  add escalated_at timestamptz;
create index on approvals (workspace, risk, created_at) where status = 'open' and escalated_at is null;
update approvals a set (requested_by, has_unknown_requester) = (
  select array(select distinct unnest(requested_by) from turns where id in (a.turn_id, a.last_turn_id)),
    exists (select from turns where id in (a.turn_id, a.last_turn_id) and requested_by = '{}'))
where status = 'open';

-- Each person's answer. The approval itself holds the result, and names whoever answered last.
create table answers (
  seq bigint generated always as identity primary key,
  approval_id text not null references approvals,
  person_id text not null references people,
  decision text not null check (decision in ('approve', 'decline')),
  extent text check (extent in ('call', 'unit', 'host')),
  up_to numeric,
  note text,
  at timestamptz not null default clock()
);
create index on answers (approval_id, person_id);
create trigger append_only before update or delete or truncate on answers execute function forbid_change();
insert into answers (approval_id, person_id, decision, extent, up_to, note, at)
select id, answered_by, case status when 'declined' then 'decline' else 'approve' end, extent, up_to, note, answered_at
from approvals where answered_by is not null order by answered_at, seq;

-- The people who stand behind one version of a policy, its author included, and the gates at which each one does.
create table policy_confirmations (
  policy_id text not null,
  version integer not null,
  person_id text not null references people,
  gate_keys text[] not null,
  at timestamptz not null default clock(),
  primary key (policy_id, version, person_id),
  foreign key (policy_id, version) references policy_versions
);
insert into policy_confirmations
select p.id, p.version, v.author_id, p.accepted_gate_keys, v.at
from policies p join policy_versions v on (v.policy_id, v.version) = (p.id, p.version) where p.revoked_at is null;

-- The policies that were waiting to be confirmed after the last change, so that each wait is announced once.
create table announced_policies (
  workspace text not null,
  policy_id text not null,
  version integer not null,
  primary key (workspace, policy_id, version)
);

-- A proposal is either one new policy, in `terms`, or a list of edits to policies, bands and routes.
alter table policy_proposals
  alter terms drop not null,
  add edits json,
  -- The edits in words, as they read when they were proposed.
  add changes json,
  -- The risks whose routes guard the edits, and how many people those routes need.
  add risks text[] not null default '{}',
  add people_needed integer not null default 1,
  -- The ids of the people who have agreed to the edits so far, in order.
  add confirmed_by text[] not null default '{}',
  -- For edits to policies: a hash of the workspace's settings when those people agreed.
  add basis text,
  add check ((terms is null) <> (edits is null));
