/** Recognises the hosts that most agents use: model APIs, package registries and the APIs that have a ready skill. */
import { readdirSync } from 'node:fs';
import { basename, join } from 'node:path';
import type { Skill } from '../../engine/gate.js';
import { isAnyHost } from '../../engine/network/hosts.js';
import { sharedHost } from '../references.js';
import { SAMPLE_SKILL, SHIPPED_SKILLS } from '../samples.js';
import { filesOf } from '../skills/folder.js';
import { parseSkill } from '../skills/skill.js';

const list = (text: string): string[] => text.trim().split(/\s+/);

const AWS_REGIONS = list(`us-east-1 us-east-2 us-west-2 ca-central-1 sa-east-1 eu-central-1 eu-north-1 eu-west-1
  eu-west-2 eu-west-3 ap-northeast-1 ap-northeast-2 ap-south-1 ap-southeast-1 ap-southeast-2`);
const GOOGLE_REGIONS = list('us-central1 us-east4 us-east5 us-west1 europe-west1 europe-west4 asia-southeast1');

/** Every call to a model is a POST, so a write to one of these needs no approval. */
export const MODEL_APIS = [
  ...list(`api.anthropic.com api.openai.com *.openai.azure.com generativelanguage.googleapis.com
    aiplatform.googleapis.com api.mistral.ai api.cohere.com api.cohere.ai api.groq.com api.together.xyz api.together.ai
    api.fireworks.ai api.deepseek.com api.x.ai api.perplexity.ai api.cerebras.ai api.voyageai.com openrouter.ai
    router.huggingface.co localhost:11434 127.0.0.1:11434`),
  ...AWS_REGIONS.map((region) => `bedrock-runtime.${region}.amazonaws.com`),
  ...GOOGLE_REGIONS.map((region) => `${region}-aiplatform.googleapis.com`),
];

/** Registries that take a new package on the same host from which they serve the others. */
export const PUBLISHING_REGISTRIES = list(`registry.npmjs.org registry.yarnpkg.com crates.io rubygems.org
  registry-1.docker.io ghcr.io quay.io`);

export const REGISTRIES = [
  ...PUBLISHING_REGISTRIES,
  ...list(`pypi.org files.pythonhosted.org index.crates.io static.crates.io index.rubygems.org proxy.golang.org
    sum.golang.org repo.maven.apache.org repo1.maven.org plugins.gradle.org api.nuget.org repo.packagist.org
    conda.anaconda.org repo.anaconda.com deb.debian.org archive.ubuntu.com security.ubuntu.com dl-cdn.alpinelinux.org`),
];

/** The POST requests that installing a package makes. They change nothing. */
export const REGISTRY_READS = [
  'POST /-/npm/v1/security/advisories/bulk',
  'POST /-/npm/v1/security/audits',
  'POST /-/npm/v1/security/audits/quick',
];

export interface ReadySkill {
  skill: Skill;
  files: Record<string, string>;
}

let shipped: ReadySkill[] | undefined;

/** The ready skills whose names and hosts are not taken by one of `skills`. The two examples name no real host. */
export function readySkillsBeside(skills: Pick<Skill, 'id' | 'hosts'>[]): ReadySkill[] {
  shipped ??= readdirSync(SHIPPED_SKILLS)
    .filter((name) => ![basename(SAMPLE_SKILL), 'mcp'].includes(name))
    .map((name) => {
      const files = filesOf(join(SHIPPED_SKILLS, name));
      return { skill: parseSkill(name, files), files };
    });
  const taken = skills.flatMap(({ hosts }) => hosts).filter((host) => !isAnyHost(host));
  return shipped.filter(({ skill }) => !skills.some(({ id }) => id === skill.id) && !sharedHost(taken, skill.hosts));
}
