/** The HTTP clients that `countersign doctor` tests, with advice for when each one fails. */

export interface Client {
  name: string;
  /** Returns a command that requests `url` once, and prints the response or the error. */
  command(url: string): string[];
  /** `bypass` is the advice for when the client bypasses the proxy, and `distrust` for when it rejects the CA. */
  bypass: string;
  distrust: string;
}

/** The exit code of a test script whose library is not installed. */
export const NOT_INSTALLED = 127;

const python = (module: string, call: string, distrust: string): Client => ({
  name: `Python ${module.split('.')[0]}`,
  command: (url) => [
    'python3',
    '-c',
    `import sys\ntry: import ${module}\nexcept ImportError: sys.exit(${NOT_INSTALLED})\nprint(${module}.${call})`,
    url,
  ],
  bypass: 'Check whether python3 is a wrapper that drops HTTPS_PROXY, or has a sitecustomize that does.',
  distrust: `Check whether a wrapper or a sitecustomize replaces ${distrust}.`,
});

const node = (name: string, script: string): Client => ({
  name,
  command: (url) => ['node', '-e', script, url],
  bypass: 'Use Node 20.19 or later, and check whether node is a wrapper that replaces NODE_OPTIONS.',
  distrust: 'Check whether node is a wrapper that replaces NODE_EXTRA_CA_CERTS.',
});

const NEEDS_LINUX = 'It ignores the proxy variables, so only a contained run on Linux sends it through the proxy.';

const AIOHTTP = `import asyncio, sys
try: import aiohttp
except ImportError: sys.exit(${NOT_INSTALLED})
async def ask():
  async with aiohttp.request('GET', sys.argv[1]) as response: print(await response.text())
asyncio.run(ask())`;

const JAVA = `import java.net.http.*;
class Ask {
  public static void main(String[] args) throws Exception {
    var request = HttpRequest.newBuilder(java.net.URI.create(args[0])).build();
    System.out.println(HttpClient.newHttpClient().send(request, HttpResponse.BodyHandlers.ofString()).body());
  }
}`;

const GO = `package main
import ("fmt"; "io"; "net/http"; "os")
func main() {
  response, err := (&http.Client{Transport: &http.Transport{}}).Get(os.Args[1])
  if err != nil { fmt.Println(err); return }
  io.Copy(os.Stdout, response.Body)
}`;

function fromSource(runner: string, file: string, source: string, url: string): string[] {
  const script = `cd "$(mktemp -d)" && trap 'rm -r "$PWD"' EXIT && printf %s "$1" > ${file} && ${runner} ${file} "$2"`;
  return ['/bin/sh', '-c', script, 'sh', source, url];
}

export const CLIENTS: Client[] = [
  {
    name: 'curl',
    command: (url) => ['curl', '--silent', '--show-error', url],
    bypass: 'Remove "proxy" and "noproxy" from ~/.curlrc.',
    distrust: 'Remove "cacert" from ~/.curlrc, or pass --cacert "$CURL_CA_BUNDLE".',
  },
  {
    name: 'wget',
    command: (url) => ['wget', '--tries=1', '--output-document=-', url],
    bypass: 'Remove "use_proxy", "https_proxy" and "no_proxy" from /etc/wgetrc.',
    distrust: 'Pass --ca-certificate="$SSL_CERT_FILE".',
  },
  {
    name: 'git',
    command: (url) => ['git', 'ls-remote', url],
    bypass: 'Find http.proxy with "git config --show-origin --get-regexp proxy", and unset it.',
    distrust: 'Have git read GIT_SSL_CAINFO: set http.sslBackend to openssl or gnutls.',
  },
  {
    name: 'npm',
    command: (url) => ['npm', 'ping', `--registry=${url}`, '--fetch-retries=0', '--no-update-notifier', '--logs-max=0'],
    bypass: 'Run "npm config delete noproxy".',
    distrust: 'Run "npm config delete ca".',
  },
  node('Node fetch', 'fetch(process.argv[1]).then((response) => response.text()).then(console.log)'),
  node(
    'Node https, own Agent',
    'https.get(process.argv[1], { agent: new https.Agent() }, (response) => response.pipe(process.stdout))',
  ),
  python('urllib.request', 'urlopen(sys.argv[1])', 'SSL_CERT_FILE'),
  python('requests', 'get(sys.argv[1]).text', 'REQUESTS_CA_BUNDLE'),
  python('httpx', 'get(sys.argv[1]).text', 'SSL_CERT_FILE'),
  {
    name: 'Python aiohttp',
    command: (url) => ['python3', '-c', AIOHTTP, url],
    bypass: NEEDS_LINUX,
    distrust: 'Check whether a wrapper or a sitecustomize replaces SSL_CERT_FILE.',
  },
  {
    name: 'Java',
    command: (url) => fromSource('java', 'Ask.java', JAVA, url),
    bypass: NEEDS_LINUX,
    distrust: 'Check whether a wrapper or JDK_JAVA_OPTIONS sets javax.net.ssl.trustStore.',
  },
  {
    name: 'Go',
    command: (url) => fromSource('go run', 'ask.go', GO, url),
    bypass: NEEDS_LINUX,
    distrust: "On macOS, Go trusts only the keychain. Add the proxy's ca.pem to it.",
  },
  {
    name: 'kubectl',
    command: (url) => [
      'kubectl',
      `--server=${url}`,
      '--token=none',
      '--request-timeout=10s',
      '--v=6',
      'get',
      '--raw=/',
    ],
    bypass: 'Remove "proxy-url" from your kubeconfig.',
    distrust: 'Name your kubeconfig in KUBECONFIG. Only a contained run on Linux adds the CA to it.',
  },
];
