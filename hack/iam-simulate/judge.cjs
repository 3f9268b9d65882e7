// Reads a JSON list of simulations on standard input, and writes the list of iam-simulate's verdicts.
// test/iam runs it, with NODE_PATH set to where make iam has installed that tool.
const { readFileSync } = require("node:fs");
const { runSimulation } = require("@cloud-copilot/iam-simulate");

async function judge(simulation) {
  const outcome = await runSimulation(simulation, {});
  if (outcome.resultType === "error") {
    return { error: JSON.stringify(outcome.errors) };
  }
  return { result: outcome.overallResult };
}

async function main() {
  const verdicts = [];
  for (const simulation of JSON.parse(readFileSync(0, "utf8"))) {
    verdicts.push(await judge(simulation));
  }
  process.stdout.write(JSON.stringify(verdicts));
}

main();
