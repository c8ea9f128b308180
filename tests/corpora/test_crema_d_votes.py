import pytest

from tests.support.helpers import write_clip
from ttsgauge.core.errors import UserError
from ttsgauge.corpora.crema_d import CremaD
from ttsgauge.corpora.crema_d_votes import read_ratings

VOTE_COLUMNS = (
    "A,D,F,H,N,S,fileName,numResponses,emoVote,"
    "meanAngerResp,meanDisgustResp,meanFearResp,meanHappyResp,meanSadResp"
)


def test_reads_only_voice_rows_of_original_votes(tmp_path):
    write_clip(tmp_path / "AudioWAV/1001_IEO_SAD_HI.wav")
    write_clip(tmp_path / "AudioWAV/1001_IEO_SAD_LO.wav")
    votes_path = tmp_path / "processedResults/tabulatedVotes.csv"
    votes_path.parent.mkdir()
    lines = [
        f'"",{VOTE_COLUMNS}',
        '"100001",0,0,0,0,6,4,"1001_IEO_SAD_HI",10,"N",-1,-1,-1,-1,50',
        '"100002",0,0,0,0,9,0,"1001_IEO_SAD_LO",9,"N",-1,-1,-1,-1,-1',
        '"200001",0,0,0,0,0,9,"1001_IEO_SAD_HI",9,"S",-1,-1,-1,-1,90',
    ]
    votes_path.write_text("\n".join(lines))
    for directory in (tmp_path, tmp_path / "AudioWAV"):
        assert [recording.rating for recording in CremaD(directory).read_recordings()] == [20, 0]
        assert votes_path in CremaD(directory).list_files()
    votes_path.write_text("\n".join(line.partition(",")[2] for line in lines))
    with pytest.raises(UserError, match="line 4: 1001_IEO_SAD_HI is rated twice"):
        read_ratings(votes_path)
