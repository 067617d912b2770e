import { gzipSync } from 'node:zlib';
import { buildSchema, executeSync, parse } from 'graphql';
import { startUpstream } from './upstream.js';

const schema = buildSchema(`
  type Query { repository(owner: String!, name: String!): Repository }
  type Repository {
    id: ID!, name: String!, description: String, parent: Repository, hasIssuesEnabled: Boolean, viewerPermission: String
    pullRequest(number: Int!): PullRequest
    pullRequests(headRefName: String): PullRequests
    issueOrPullRequest(number: Int!): IssueOrPullRequest
  }
  type PullRequests { nodes: [PullRequest] }
  type PullRequest {
    id: ID!, number: Int!, title: String, additions: Int, state: String, mergeStateStatus: String, headRefName: String
  }
  type Issue { id: ID! }
  union IssueOrPullRequest = Issue | PullRequest
  type Done { clientMutationId: String }
  type Mutation { mergePullRequest: Done }
  enum PullRequestState { OPEN, CLOSED, MERGED }
  scalar MergePullRequestInput
`);

/** What each ID really stands for. Like GitHub's, the IDs say nothing to a reader. */
export const TRUE_NAMES = {
  R_a: 'acme/shop',
  PR_a1: 'acme/shop#1',
  PR_a2: 'acme/shop#2',
  I_a3: 'acme/shop#3',
  R_b: 'acme/docs',
  PR_b1: 'acme/docs#1',
  PR_b2: 'acme/docs#2',
  I_b3: 'acme/docs#3',
};

/** The agent can write the text in `docs`, and has filled it with the IDs of `shop`. */
function repository({ name }) {
  const letter = { shop: 'a', docs: 'b' }[name];
  const pulls = [1, 2].map((number) => ({
    __typename: 'PullRequest',
    id: `PR_${letter}${number}`,
    number,
    title: `PR_a${number}`,
    additions: 3 - number,
    state: 'OPEN',
    mergeStateStatus: 'CLEAN',
    headRefName: `fix-${number}`,
  }));
  return {
    id: `R_${letter}`,
    name,
    description: 'R_a',
    hasIssuesEnabled: true,
    viewerPermission: 'WRITE',
    parent: () => repository({ name: 'shop' }),
    pullRequest: ({ number }) => pulls[number - 1],
    pullRequests: ({ headRefName }) => ({ nodes: pulls.filter((p) => !headRefName || p.headRefName === headRefName) }),
    issueOrPullRequest: ({ number }) => pulls[number - 1] ?? { __typename: 'Issue', id: `I_${letter}${number}` },
  };
}

/** Runs a request as a lax server would: it validates nothing, and leaves out the fields that it does not have. */
export function answerGraphql({ query, variables, operationName }) {
  const rootValue = { repository, mergePullRequest: {} };
  return executeSync({ schema, document: parse(query), variableValues: variables, operationName, rootValue });
}

/** A small part of GitHub's GraphQL API, with two repositories. Like GitHub, it compresses its answers. */
export async function startGitHubGraphql(t) {
  const github = await startUpstream(t);
  github.respond = ({ body, headers }, response) => {
    const json = JSON.stringify(body ? answerGraphql(JSON.parse(body)) : {});
    const isCompressed = headers['accept-encoding']?.includes('gzip');
    response.writeHead(200, {
      'content-type': 'application/json',
      ...(isCompressed && { 'content-encoding': 'gzip' }),
    });
    response.end(isCompressed ? gzipSync(json) : json);
  };
  return github;
}
