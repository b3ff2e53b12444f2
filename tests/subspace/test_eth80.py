from foveal.reproduce.subspaces import tables


def test_one_draw_of_the_papers_tables(data):
    methods, times, weak = tables(data, draws=1)
    accuracy = {row[0]: float(row[1].split()[0]) for row in methods.rows}
    assert 65 < accuracy["MSM"] < accuracy["OMSM"]
    assert 80 < accuracy["KMSM"] < min(accuracy["Tuned ensemble"], accuracy["Tuned ensemble, corrected"])
    assert [row[0] for row in times.rows] == list(accuracy)
    assert len(weak.rows) == 13 and weak.rows[-1][2:] == methods.rows[2][1:]
