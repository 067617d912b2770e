/** The `check` command: validates the configuration and skills, and prints each agent's hosts and gates. */
import { accessResolver, type AgentAccess } from '../../config/agent-access.js';
import { loadConfiguration } from '../../config/load-all.js';
import { findConfiguration } from '../../config/load.js';
import { claimsOn } from '../../config/tcp-hosts.js';
import { type Gate, gatesOf, operationOf, type Skill } from '../../engine/gate.js';
import { type Credential, fieldsSetBy, placeInWords } from '../../engine/manifest/credentials.js';
import { hostsInBrief, MOST_HOSTS_TO_LIST } from '../../engine/network/hosts-in-brief.js';
import { isWebPort, splitPattern } from '../../engine/network/hosts.js';
import { isAutomatable } from '../../engine/policies/policy.js';
import { tighter } from '../../engine/risk.js';
import { defaultsInForce } from '../check-defaults.js';

export function check(given: string | undefined): void {
  const { file, settings, skills, bundles } = loadConfiguration(findConfiguration(given));
  const unusedSkills = new Set(skills.map(({ id }) => id));
  for (const [workspace, declared] of Object.entries(settings.workspaces)) {
    const ceiling = tighter(settings.auto_approve_max_risk, declared.auto_approve_max_risk ?? null);
    console.log(`workspace ${workspace} (auto_approve_max_risk: ${ceiling})`);
    const bundle = bundles.get(workspace);
    if (bundle) console.log(`  spend rules: ${bundle.rules.length}, version ${bundle.version}`);

    for (const [id, agent] of Object.entries(declared.agents)) {
      const access = accessResolver(settings.credentials, skills)({ settings: agent });
      const { skills: agentSkills, hosts, credentials } = access;
      const approvesNewHosts = agent.approve_new_hosts ?? declared.approve_new_hosts ?? settings.approve_new_hosts;
      const gates = agentSkills.flatMap(gatesOf);
      const closed = agentSkills.filter(({ unlisted }) => unlisted !== 'allow');
      for (const skill of agentSkills) unusedSkills.delete(skill.id);
      console.log(`  agent ${id}`);
      console.log(`    hosts: ${hostsOf(agentSkills, hosts) || 'none'}`);
      if (agent.tunnel_hosts?.length) console.log(`    tunnel hosts, not decrypted: ${agent.tunnel_hosts.join(', ')}`);
      for (const entry of agent.tcp_hosts ?? []) console.log(`    ${describeTcpHost(entry, access)}`);
      for (const credential of credentials) console.log(`    credential ${describeCredential(credential)}`);
      if (approvesNewHosts) console.log('    gate reach: each host that no skill names exactly; always a person');
      for (const gate of gates) console.log(`    gate ${describe(gate)}`);
      for (const { id: skill, unlisted } of closed) {
        console.log(`    any other write in ${skill}: ${unlisted === 'ask' ? 'always a person' : 'refused'}`);
      }
      if (gates.length === 0 && closed.length === 0 && !approvesNewHosts) console.log('    no gates');
    }
  }
  if (unusedSkills.size > 0) console.log(`skills that no agent here has: ${[...unusedSkills].join(', ')}`);
  const defaults = defaultsInForce(settings, skills);
  if (defaults.length > 0) console.log(['defaults that make a request ask a person:', ...defaults].join('\n  '));
  console.log(`${file} and its skills are valid.`);
}

/** Only a skill's own long list is shortened, so that it hides no other host. */
function hostsOf(skills: Skill[], hosts: string[]): string {
  const long = skills.filter(
    (skill) => skill.hosts.length > MOST_HOSTS_TO_LIST && skill.hosts.every((host) => hosts.includes(host)),
  );
  const others = hosts.filter((host) => !long.some((skill) => skill.hosts.includes(host)));
  return [...others, ...long.map((skill) => `${hostsInBrief(skill.hosts)} of skill ${skill.id}`)].join(', ');
}

function describeTcpHost(entry: string, access: AgentAccess): string {
  const notes = claimsOn(entry, access).map(
    ({ claim, pattern }) => `${claim} ${pattern}, and this port goes round that`,
  );
  if (isWebPort(splitPattern(entry).port ?? 0)) notes.push('a server on this port may answer for other hosts too');
  return [`TCP host ${entry}: any protocol, unread`, ...notes].join('; ');
}

function describeCredential(credential: Credential): string {
  const { name, kind, hosts, except } = credential;
  const what = kind ?? fieldsSetBy(credential).map(placeInWords).join(' and ');
  return `${name}: ${what} to ${hostsInBrief(hosts)}${except ? `, except ${except.join(', ')}` : ''}`;
}

function describe(gate: Gate): string {
  const { requires, skill_id, binds, risk, body } = gate;
  const person = isAutomatable(gate) ? '' : '; always a person';
  const stream = gate.upgrade ? `; opens ${gate.upgrade.join(' or ')}, unread` : '';
  const format = body ? `; body ${body.join(' or ')}` : '';
  return `${requires}: ${operationOf(gate)} in ${skill_id}${format}${stream}; binds ${binds.join(', ') || 'nothing'}; risk ${risk}${person}`;
}
