// Writes our columns and charts to the storage key in which MLflow's UI keeps them. Each is added
// once, so one that the user removes is not added again.
function applyDefaultView({ ids, created, columns, sections, chartedRuns, cellNames, pageSize }) {
  const read = (key, fallback) => JSON.parse(localStorage.getItem(key)) ?? fallback;
  const write = (key, value) => localStorage.setItem(key, JSON.stringify(value));
  const COLORS_KEY = "experimentRunColors";
  const COLORS = "0072b2 d55e00 009e73 cc79a7 e69f00 56b4e9 6b7280 7b3294"
    .split(" ")
    .map((hex) => `#${hex}`);
  const page = JSON.stringify(ids);
  const stateKey = `MLflowLocalStorage-1.1-ExperimentPage-${page}-ReactComponentState`;
  const offeredKey = `ted-bench-${page}`;

  // Another store may have been served at this address before.
  const last = read(offeredKey, {});
  const sameStore = last.created === created;
  const offered = sameStore ? last.columns : [];
  const state = sameStore ? read(stateKey, {}) : {};
  const added = columns.filter((column) => !offered.includes(column));
  state.selectedColumns = [...new Set([...(state.selectedColumns ?? []), ...added])];
  if (added.length > 0) {
    const name = "attributes.`Run Name`";
    const widths = { [name]: 390, runDateAndNestInfo: 40 };
    for (const column of added) {
      widths[column] = 25 + 7.5 * column.split("`")[1].length; // the whole heading shows
    }
    Object.assign(widths, {
      "metrics.`chance_label_accuracy`": 135,
      "attributes.`Dataset`": 130,
      "attributes.`Models`": 300,
    });
    state.columnWidths = { ...widths, ...state.columnWidths };
    state.columnOrder = [...new Set([name, ...columns, ...(state.columnOrder ?? [])])];
  }

  const offeredSections = (sameStore && last.sections) || [];
  const addedSections = Object.keys(sections).filter((name) => !offeredSections.includes(name));
  prependChartSections(state, addedSections, sections);

  // The charts show the dummies in place of the newest ten runs. The user's choices take priority.
  if (chartedRuns.length > 0) {
    state.runsHiddenMode = last.hasChartedRuns && sameStore ? state.runsHiddenMode : "HIDE_ALL";
    const visible = Object.fromEntries(chartedRuns.map((id) => [id, true]));
    state.runsVisibilityMap = { ...visible, ...state.runsVisibilityMap };
    // MLflow derives a color from the run id, so two bars may have the same one.
    const colors = chartedRuns.map((id, index) => [id, COLORS[index % COLORS.length]]);
    write(COLORS_KEY, { ...Object.fromEntries(colors), ...read(COLORS_KEY, {}) });
  }
  const collapsed = Object.fromEntries(cellNames.map((name) => [`tag.cell_name.${name}`, false]));
  state.groupsExpanded = { ...collapsed, ...state.groupsExpanded };

  write(stateKey, state);
  write(offeredKey, {
    created,
    columns: [...offered, ...added],
    sections: [...offeredSections, ...addedSections],
    hasChartedRuns: chartedRuns.length > 0,
  });

  // A group's mean covers only the runs that are loaded.
  write("runs_page.page_size_v0", read("runs_page.page_size_v0", pageSize));

  // Otherwise a first visit opens the GenAI page, partly covered by the assistant panel.
  write("mlflow.assistant.fab.autoOpenedOnFirstLoad_v1", true);
  write("mlflow.workflowType_v1", read("mlflow.workflowType_v1", "machine_learning"));
}

// `sections` maps a section's name to the metrics of its bar charts.
function prependChartSections(state, names, sections) {
  const charts = names.flatMap((name) =>
    sections[name].map((metricKey) => ({
      uuid: `${name}/${metricKey}`,
      type: "BAR",
      metricSectionId: name,
      metricKey,
    })),
  );
  const added = names.map((name) => ({
    uuid: name,
    name,
    display: true,
    isReordered: true,
    columns: 2, // a narrower legend omits a run's weighting
    cardHeight: 240,
  }));
  state.compareRunCharts = [...charts, ...(state.compareRunCharts ?? [])];
  state.compareRunSections = [...added, ...(state.compareRunSections ?? [])];
  state.isAccordionReordered = true; // otherwise the UI sorts the sections by name
}
