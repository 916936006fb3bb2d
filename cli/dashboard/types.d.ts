// What the pages use of the messages in proto/muster/v1, in the JSON that `muster -o json` prints.

export type State = "Compliant" | "Waived" | "Unknown" | "Pending" | "NonCompliant";
export type Counts = Record<"compliant" | "waived" | "unknown" | "pending" | "nonCompliant", number>;
export type Labels = Record<string, string>;
export type Params = Record<string, string | number | boolean | undefined>;
export type Child = Node | string | number | false | null | undefined | Child[];
/** Draws a page from the parameters in its address. */
export type Page = (params: Record<string, string>) => Promise<Child>;

export interface ObjectRef { kind: string; namespace: string; name: string }
export interface Paged { nextPageToken: string }
export interface Finding { policy: string; object: ObjectRef | null; state: State | null; message: string; diff: string }
export interface Transition { time: string | null; state: State | null; message: string }
export interface Hold { count: number; reasons: string[]; sample: ObjectRef[] }
export interface HoldSummary { policy: string; clusters: number; count: number; reasons: string[]; digest: string }
export interface Explanation { policy: string; topic: string; text: string; finding: Finding | null }
export interface MatrixRow { cluster: string; labels: Labels; connected: boolean; states: number[] }
export interface Member { namespace: string; state: "Configured" | "Pending" | "Terminating" | null; reason: string }
export interface RollDocument { ref: ObjectRef; json: string }

export interface LabelSelector {
  matchLabels?: Labels;
  matchExpressions?: { key: string; operator: string; values?: string[] }[];
}

export interface Totals {
  state: State | null;
  clusters: Counts | null;
  policies: Counts | null;
  objects: Counts | null;
  connected: number;
  disconnected: number;
}

export interface Cluster {
  name: string;
  labels: Labels;
  claims: Labels;
  enrolled: boolean;
  connected: boolean;
  since: string | null;
  agentVersion: string;
  kubernetesVersion: string;
  standbyAgents: number;
  state: State | null;
  results: Counts | null;
}

export interface Policy {
  policy: string;
  state: State | null;
  results: Counts | null;
  severity: string;
  enforced: boolean;
  terminating: boolean;
  note: string;
  roll: string;
}

export interface Result {
  cluster: string;
  policy: string;
  state: State | null;
  message: string;
  current: boolean;
  reported: string | null;
  report: { state: State | null; counts: Counts | null; history: Transition[]; hold: Hold | null } | null;
}

export interface Status extends Paged {
  totals: Totals;
  results: Result[];
  clusters: Cluster[];
  policies: Policy[];
  unplaced: Policy[];
  holds: HoldSummary[];
}

export interface Matrix { policies: Policy[]; rows: MatrixRow[]; totals: Totals }
export interface Why { explanations: Explanation[]; unknown: string; cluster: Cluster | null }
export interface Selection { description: string; policies: string[]; namespaces: string[]; size: number; unknown: string }

export interface RollStatus {
  roll: string;
  cluster: string;
  generation: number;
  observedGeneration: number;
  configured: number;
  pending: number;
  terminating: number;
  members: Member[];
  unknown: string;
}

export interface FeedEntry {
  event: {
    time: string | null;
    cluster: string;
    selection: { description: string; added: string[]; removed: string[]; reset: boolean; size: number; unknown: string };
  };
  added: number;
  removed: number;
}

/** What each address under api/ answers. */
export interface Calls {
  changes: { sequence: number; lost: string | null };
  feed: FeedEntry[];
  matrix: Matrix;
  results: Status;
  clusters: Status;
  policies: Status;
  findings: Paged & { findings: Finding[] };
  selections: Paged & { selections: Selection[] };
  members: Paged & { rolls: RollStatus[] };
  rolls: { documents: RollDocument[] };
  why: Why;
}
